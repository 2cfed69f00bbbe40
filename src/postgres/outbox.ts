import { digest } from '../common/keys.js';
import { nonce } from '../common/nonce.js';
import { normalizeTag } from '../common/tags.js';

/** Runs one statement on the primary, outside any transaction. */
export type Sql = (text: string, values: unknown[]) => Promise<Record<string, unknown>[]>;

/** A position in the outbox: every row that this snapshot could see has been read. */
export interface Cursor {
  readonly snapshot: string;
  readonly at: number;
  /** When Postgres started. After a restart or a failover, transaction ids may go backwards. */
  readonly boot: number;
}

export interface OutboxPage {
  /** Differs between any two databases, and after a restore, a reset, a restart or a failover. */
  readonly database: string;
  readonly cursor: Cursor;
  /** Tags by the id of the transaction that wrote them. */
  readonly changes: Map<string, string[]>;
  /** Changes were pruned, lost or too many to list: the reader must assume that all changed. */
  readonly behind: boolean;
  /** Age of the oldest change. */
  readonly lagMs: number;
  readonly epoch: string | null;
}

export interface Follower {
  readonly epoch: string;
  readonly checkpoint: Cursor;
}

interface RawPage {
  database: string;
  cursor: Cursor;
  prunedThrough: number | null;
  epoch: string | null;
  rows: [xid: string, tag: string, writtenAt: number][] | null;
}

const MAX_TAGS_PER_READ = 50_000;
const RETENTION_SECONDS = 60;

const CURSOR = `jsonb_build_object(
  'snapshot', pg_current_snapshot()::text,
  'at', extract(epoch FROM statement_timestamp()),
  'boot', extract(epoch FROM pg_postmaster_start_time()))`;

// Ids and times are not in commit order. The rows that the previous snapshot could not see are.
const READ = `SELECT json_build_object(
  'cursor', ${CURSOR},
  'database', concat_ws(':', extract(epoch FROM pg_postmaster_start_time()),
    (SELECT oid FROM pg_database WHERE datname = current_database()), 'frescor_outbox'::regclass::oid),
  'prunedThrough', (SELECT extract(epoch FROM pruned_through) FROM frescor_pruning),
  'epoch', (SELECT epoch FROM frescor_followers WHERE name = $2::text),
  'rows', (SELECT json_agg(json_build_array(xid::text, tag, extract(epoch FROM written_at))) FROM (
    SELECT xid, unnest(tags) AS tag, written_at FROM frescor_outbox
    WHERE (xid >= pg_snapshot_xmax($1::text::pg_snapshot) AND xid < pg_snapshot_xmax(pg_current_snapshot()))
      OR xid = ANY (ARRAY(SELECT pg_snapshot_xip($1::text::pg_snapshot)))
    LIMIT ${MAX_TAGS_PER_READ + 1}) changed))::text AS json`;

// A row's age counts from its commit, which only a snapshot can tell.
const PRUNE = `WITH due AS (
  SELECT snapshot, taken_at FROM frescor_pruning
  WHERE taken_at < now() - interval '${RETENTION_SECONDS} seconds' FOR UPDATE SKIP LOCKED
), gone AS (
  DELETE FROM frescor_outbox USING due
  WHERE xid < pg_snapshot_xmax(due.snapshot) AND pg_visible_in_snapshot(xid, due.snapshot)
    AND pg_snapshot_xmax(due.snapshot) <= pg_snapshot_xmax(pg_current_snapshot())
  RETURNING 1
)
UPDATE frescor_pruning SET snapshot = pg_current_snapshot(), taken_at = clock_timestamp(),
  pruned_through = CASE WHEN EXISTS (SELECT FROM gone) THEN due.taken_at ELSE pruned_through END
FROM due`;

// Recovery from a crash keeps the server's start time, and may hand out ids a second time.
const nextXid = ({ snapshot }: Cursor) => BigInt(snapshot.split(':')[1] ?? 0);

/**
 * One named follower's view of the outbox. Values travel as text in both directions, so that
 * every driver behaves alike.
 */
export class Outbox {
  constructor(
    private readonly sql: Sql,
    private readonly name: string,
  ) {}

  /** The changes committed since `from`; with no cursor, only the present position. */
  async read(from: Cursor | undefined): Promise<OutboxPage> {
    const page = await this.queryJson<RawPage>(READ, [from?.snapshot ?? null, this.name]);
    const rows = page.rows ?? [];
    const changes = new Map<string, string[]>();
    let oldest = page.cursor.at;
    for (const [xid, tag, writtenAt] of rows) {
      const tags = changes.get(xid);
      if (tags) tags.push(normalizeTag(tag));
      else changes.set(xid, [normalizeTag(tag)]);
      oldest = Math.min(oldest, writtenAt);
    }
    const behind =
      from !== undefined &&
      (rows.length > MAX_TAGS_PER_READ ||
        from.boot !== page.cursor.boot ||
        nextXid(from) > nextXid(page.cursor) ||
        from.at <= (page.prunedThrough ?? 0));
    const lagMs = (page.cursor.at - oldest) * 1000;
    const database = digest(page.database).replace(/[_-]/g, '').slice(0, 10);
    return { database, cursor: page.cursor, changes, behind, lagMs, epoch: page.epoch };
  }

  async write(tags: readonly string[]): Promise<void> {
    await this.sql(
      'INSERT INTO frescor_outbox (tags) VALUES (ARRAY(SELECT json_array_elements_text($1::text::json)))',
      [JSON.stringify(tags.map(normalizeTag))],
    );
  }

  /** Starts a new epoch at the present if the identity changed, or the epoch is `disowned`. */
  async follow(identity: string, disowned = ''): Promise<Follower> {
    await this.sql(
      `INSERT INTO frescor_followers AS known VALUES ($1::text, $2::text, $3::text, ${CURSOR})
       ON CONFLICT (name) DO UPDATE
       SET identity = excluded.identity, epoch = excluded.epoch, checkpoint = excluded.checkpoint
       WHERE known.identity <> excluded.identity OR known.epoch = $4::text`,
      [this.name, identity, nonce(), disowned],
    );
    return this.queryJson<Follower>(
      `SELECT json_build_object('epoch', epoch, 'checkpoint', checkpoint)::text AS json
       FROM frescor_followers WHERE name = $1::text AND identity = $2::text`,
      [this.name, identity],
    );
  }

  /** Records that everything up to `cursor` has been passed on during `epoch`. */
  async checkpoint(epoch: string, cursor: Cursor): Promise<void> {
    await this.sql(
      `UPDATE frescor_followers SET checkpoint = $3::text::jsonb
       WHERE name = $1::text AND epoch = $2::text
         AND checkpoint -> 'at' < $3::text::jsonb -> 'at'`,
      [this.name, epoch, JSON.stringify(cursor)],
    );
  }

  async prune(): Promise<void> {
    await this.sql(PRUNE, []);
  }

  private async queryJson<T>(text: string, values: unknown[]): Promise<T> {
    const [row] = await this.sql(text, values);
    if (typeof row?.['json'] !== 'string') {
      throw new Error('Expected one row from the outbox tables, but got none.');
    }
    return JSON.parse(row['json']) as T;
  }
}
