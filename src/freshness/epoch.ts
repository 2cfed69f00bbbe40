import { digest } from '../common/keys.js';
import type { Cursor, Follower, Outbox } from '../postgres/outbox.js';
import { RedisBudget } from '../redis/budget.js';
import type { RedisLink } from '../redis/link.js';

const UNKNOWN = 'unknown';
const CHECKPOINT_LIFETIME_MS = 86_400_000;

/**
 * An epoch is a span in which one Redis has received every invalidation. It is part of every stamp,
 * so beginning a new one disowns all that Redis holds.
 */
export class Epoch {
  id = '';
  private identity: string | undefined;
  private verifiedConnections = 0;

  constructor(
    private readonly link: RedisLink,
    private readonly outbox: Outbox | undefined,
  ) {}

  /** Joins this server's epoch, or begins one. It gives the position to replay the outbox from. */
  async join(identity: string | undefined): Promise<Cursor | undefined> {
    const { link, outbox } = this;
    this.identity = identity;
    if (!outbox) {
      this.id = digest(identity ?? UNKNOWN).slice(0, 8);
      return undefined;
    }
    // A copy of the database has the same rows, and other apps may share them, but not a namespace.
    outbox.name = `redis:${link.namespace}`;
    const follower = await outbox.follow(identity ?? UNKNOWN);
    this.id = follower.epoch;
    if (identity || link.connections === this.verifiedConnections) return follower.checkpoint;
    // A server with no name may have gone back in time, and then so has the checkpoint that it holds.
    const held = link.client.isCluster ? undefined : await this.heldCheckpoint();
    return held?.epoch === this.id ? held.checkpoint : this.disown(outbox);
  }

  /** The changes since `checkpoint`. If the outbox no longer has them all, a new epoch begins. */
  async changesSince(checkpoint: Cursor): Promise<Map<string, string[]>> {
    const { outbox } = this;
    if (!outbox) return new Map();
    let page = await outbox.read(checkpoint);
    if (page.behind) page = await outbox.read(await this.disown(outbox));
    if (page.behind) throw new Error('The outbox is moving too fast to follow');
    return page.changes;
  }

  /** Call it once the server has been brought up to date. */
  confirm(): void {
    this.verifiedConnections = this.link.connections;
  }

  /** Records that every change up to the checkpoint has been relayed during its epoch. */
  async record({ epoch, checkpoint }: Follower): Promise<void> {
    await this.outbox?.checkpoint(epoch, checkpoint);
  }

  /** Leaves the checkpoint with a server that has no name. Redis must hold all that it covers. */
  leaveWithServer(follower: Follower): void {
    if (this.identity || !this.outbox) return;
    this.link.client
      .set(this.checkpointKey, JSON.stringify(follower), 'PX', CHECKPOINT_LIFETIME_MS)
      .catch(() => {});
  }

  private async heldCheckpoint(): Promise<Follower | undefined> {
    const { link } = this;
    const text = await link.wait(RedisBudget.patient(), link.client.get(this.checkpointKey));
    return text ? (JSON.parse(text) as Follower) : undefined;
  }

  private async disown(outbox: Outbox): Promise<Cursor> {
    const follower = await outbox.follow(this.identity ?? UNKNOWN, this.id);
    this.id = follower.epoch;
    return follower.checkpoint;
  }

  private get checkpointKey(): string {
    return `${this.link.namespace}:checkpoint`;
  }
}
