export type Lane = 'redis' | 'push' | 'outbox' | 'query';
export type Stage = 'request' | 'reply';

/** Keeps one message back: the one after `skip` others of its kind. */
export interface Hold {
  lane: Lane;
  stage: Stage;
  skip: number;
}

interface Message {
  replica: number;
  lane: Lane;
  stage: Stage;
  held: boolean;
  deliver(): unknown;
  /** Fails the call that the message belongs to. */
  fail(error: Error): void;
}

const turn = () => new Promise((resolve) => setImmediate(resolve));

/** Carries requests to the real servers and replies back, one at a time, in an order it is given. */
export class Network {
  /** Until then, calls go straight through. */
  controlled = false;
  /** A frozen process takes no message, though what it has sent is still delivered. */
  isFrozen = (_replica: number) => false;
  private messages: Message[] = [];
  private holds: (Hold & { replica: number })[] = [];

  call<T>(replica: number, lane: Lane, run: () => Promise<T>): Promise<T> {
    if (!this.controlled) return run();
    return new Promise((resolve, fail) => {
      const send = (stage: Stage, deliver: () => unknown) =>
        this.enqueue({ replica, lane, stage, held: false, deliver, fail });
      send('request', () =>
        run().then(
          (value) => send('reply', () => resolve(value)),
          (error) => send('reply', () => fail(error)),
        ),
      );
    });
  }

  /** A message that Redis sends of its own accord. */
  push(replica: number, deliver: () => void) {
    if (!this.controlled) return deliver();
    this.enqueue({ replica, lane: 'push', stage: 'reply', held: false, deliver, fail() {} });
  }

  losePushes(replica: number) {
    this.messages = this.messages.filter((one) => one.replica !== replica || one.lane !== 'push');
  }

  hold(replica: number, hold: Hold) {
    this.holds.push({ ...hold, replica });
  }

  releaseOne(choice: number) {
    const held = this.messages.filter((message) => message.held);
    if (held.length > 0) held[choice % held.length].held = false;
  }

  release(replica: number, lane: Lane) {
    for (const one of this.messages)
      if (one.replica === replica && one.lane === lane) one.held = false;
  }

  releaseAll() {
    this.holds = [];
    for (const message of this.messages) message.held = false;
  }

  /** Fails a replica's calls to Redis. Commands that are `late` still reach the server. */
  breakRedis(replica: number, late: boolean) {
    this.messages = this.messages.filter((message) => {
      if (message.replica !== replica || message.lane !== 'redis') return true;
      message.fail(new Error('Connection lost'));
      // On a connection of the past, so that new commands can overtake it.
      message.replica = -1 - replica;
      return late && message.stage === 'request';
    });
  }

  /** Delivers up to `limit` messages, and stops early if none can move. */
  async run(choose: () => number, limit = Infinity) {
    await turn();
    for (let step = 0; step < limit; step++) {
      const ready = this.messages.filter((message) => this.canMove(message));
      if (ready.length === 0) return;
      if (step > 20_000) throw new Error('The replicas never stop talking');
      const message = ready[choose() % ready.length];
      this.messages.splice(this.messages.indexOf(message), 1);
      await message.deliver();
      await turn();
    }
  }

  private enqueue(message: Message) {
    const hold = this.holds.find((one) => sameStream(one, message));
    if (hold && hold.skip-- === 0) {
      this.holds.splice(this.holds.indexOf(hold), 1);
      message.held = true;
    }
    this.messages.push(message);
  }

  /** One connection to Redis keeps its order. SQL goes through a pool, which does not. */
  private canMove(message: Message) {
    if (message.held || (message.stage === 'reply' && this.isFrozen(message.replica))) return false;
    if (message.lane !== 'redis' && message.lane !== 'push') return true;
    return this.messages.find((one) => sameStream(one, message)) === message;
  }
}

type Stream = Pick<Message, 'replica' | 'lane' | 'stage'>;

const sameStream = (a: Stream, b: Stream) =>
  a.replica === b.replica && a.lane === b.lane && a.stage === b.stage;
