import { within, type Clock } from '../common/clock.js';
import type { EngineEvents } from '../common/events.js';
import { nonce } from '../common/nonce.js';
import type { RedisLink } from './link.js';
import { parsePush, type Push } from './log.js';

/** An echo that takes longer than this means that the connection is dead. */
const ECHO_MS = 250;
const OPEN_MS = 2000;

export interface PushHandlers {
  onPush(push: Push): void;
  onAcknowledgement(recordNonce: string, holders: readonly string[]): void;
}

/**
 * Hears the log's records as they are appended, and carries acknowledgements back to their writer.
 * Any message may be lost: that makes a writer wait longer, and never a reader wrong.
 */
export class Pushes {
  /** Names this replica's own channel. */
  readonly replica = nonce();
  private channel = '';
  private connection: AbortController | undefined;
  private heard = false;
  private echoSentAt: number | undefined;
  private onEcho: () => void = () => {};
  private complained = false;

  constructor(
    private readonly link: RedisLink,
    private readonly handlers: PushHandlers,
    private readonly clock: Clock,
    private readonly events: EngineEvents,
  ) {}

  /** Whether messages are getting through, as far as is known. */
  get working(): boolean {
    const { echoSentAt } = this;
    return (
      this.heard && (echoSentAt === undefined || this.clock.monotonic() < echoSentAt + ECHO_MS)
    );
  }

  /** Replaces the connection, unless that is being done. It never rejects. */
  async open(channel: string): Promise<void> {
    if (this.connection && !this.heard) return;
    this.close();
    this.channel = channel;
    const { signal } = (this.connection = new AbortController());
    const listener = {
      onMessage: (from: string, text: string) => signal.aborted || this.receive(from, text),
      onClose: () => signal.aborted || this.close(),
    };
    const listen = async () => {
      await this.link.subscribe([channel, this.channelOf(this.replica)], listener, signal);
      const echoed = new Promise<void>((resolve) => (this.onEcho = resolve));
      await this.send(this.replica, '');
      await echoed;
    };
    try {
      await within(OPEN_MS, listen());
      if (!this.heard) throw new Error('No message came back');
      if (this.complained) this.events.emit('pushes', 'heard');
      this.complained = false;
    } catch (cause) {
      if (signal.aborted) return;
      this.close();
      if (!this.complained) this.events.emit('pushes', 'unheard', cause);
      this.complained = true;
    }
  }

  close(): void {
    this.connection?.abort();
    this.connection = undefined;
    this.heard = false;
    this.onEcho();
  }

  /** Sends this replica an echo, since a connection that is dead looks like one that is quiet. */
  doubt(): void {
    if (!this.heard || this.echoSentAt !== undefined) return;
    this.echoSentAt = this.clock.monotonic();
    this.send(this.replica, '').catch(() => {});
  }

  acknowledge({ writer, nonce: recordNonce }: Push, holders: readonly string[]): void {
    this.send(writer, `${recordNonce} ${holders.join(' ')}`).catch(() => {});
  }

  private receive(channel: string, text: string): void {
    this.heard = true;
    this.echoSentAt = undefined;
    if (channel === this.channel) return this.handlers.onPush(parsePush(text));
    const [recordNonce, ...holders] = text.split(' ');
    if (recordNonce) this.handlers.onAcknowledgement(recordNonce, holders);
    else this.onEcho();
  }

  private send(replica: string, text: string): Promise<unknown> {
    return this.link.logServer().publish(this.channelOf(replica), text);
  }

  private channelOf(replica: string): string {
    return `${this.channel}:${replica}`;
  }
}
