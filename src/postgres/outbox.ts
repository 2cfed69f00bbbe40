import { digest } from '../common/keys.js';
import { nonce } from '../common/nonce.js';
import { normalizeTag } from '../common/tags.js';
import type { Catalog } from './catalog.js';
import { queryJson, type Sql, type Statement } from './sql.js';
import { OUTBOX_PROBLEMS } from './verdicts.js';

export type { Sql };

/** A position in the outbox: every row that this snapshot could see has been read. */
export interface Cursor {
  readonly snapshot: string;
  readonly at: number;
  /** When Postgres started. After a restart or a failover, transaction ids may go backwards. */
  readonly boot: number;
  /** Which database, on that server. Version 0.1 stored cursors without it. */
  readonly oids?: string;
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
  cursor: Cursor;
  prunedThrough?: number | null;
  epoch?: string | null;
  /** A tag is null once the page has grown too large. */
  rows?: [xid: string, tag: string | null, writtenAt: number][] | null;
}

const MAX_TAGS_PER_READ = 50_000;
const MAX_BYTES_PER_READ = 32 * 2 ** 20;
const RETENTION_SECONDS = 60;
/** With no outbox there is nowhere to agree on an epoch, and no table is cached. */
const DORMANT_EPOCH = 'dormant';

// A copy of the files gets another start time, and a dump other oids. The schema's oid tells apart
// apps that share a database, and changes when a migration tool resets one.
const CURSOR = `jsonb_build_object(
  'snapshot', pg_current_snapshot()::text,
  'at', extract(epoch FROM statement_timestamp()),
  'boot', extract(epoch FROM pg_postmaster_start_time()),
  'oids', concat_ws(':', (SELECT oid FROM pg_database WHERE datname = current_database()),
    to_regnamespace(quote_ident(current_schema()))::oid, to_regclass('frescor_cache.outbox')::oid))`;

// Ids and times are not in commit order. The rows that the previous snapshot could not see are.
const READ = `SELECT json_build_object(
  'cursor', ${CURSOR},
  'prunedThrough', (SELECT extract(epoch FROM pruned_through) FROM frescor_cache.pruning),
  'epoch', (SELECT epoch FROM frescor_cache.followers WHERE name = $2::text),
  'rows', (SELECT json_agg(json_build_array(xid::text, tag, extract(epoch FROM written_at))) FROM (
    SELECT xid, greatest(written_at, 'epoch') AS written_at,
      CASE WHEN sum(octet_length(tag)) OVER (ROWS UNBOUNDED PRECEDING) <= ${MAX_BYTES_PER_READ} THEN tag END AS tag
    FROM (SELECT xid, unnest(tags) AS tag, written_at FROM frescor_cache.outbox
      WHERE (xid >= pg_snapshot_xmax($1::text::pg_snapshot) AND xid < pg_snapshot_xmax(pg_current_snapshot()))
        OR xid = ANY (ARRAY(SELECT pg_snapshot_xip($1::text::pg_snapshot)))) written
    WHERE tag IS NOT NULL LIMIT ${MAX_TAGS_PER_READ + 1}) changed))::text AS json`;

const READ_CURSOR = `SELECT json_build_object('cursor', ${CURSOR})::text AS json`;

// A row's age counts from its commit, which only a snapshot can tell. A restore from another server
// brings rows and a snapshot whose ids lie in this one's future, or no snapshot at all.
const PRUNE = `WITH due AS (
  SELECT snapshot, taken_at FROM frescor_cache.pruning
  WHERE taken_at < now() - interval '${RETENTION_SECONDS} seconds' FOR UPDATE SKIP LOCKED
), gone AS (
  DELETE FROM frescor_cache.outbox USING due
  WHERE xid < pg_snapshot_xmax(due.snapshot) AND pg_visible_in_snapshot(xid, due.snapshot)
    AND pg_snapshot_xmax(due.snapshot) <= pg_snapshot_xmax(pg_current_snapshot())
  RETURNING 1
), restored AS (
  DELETE FROM frescor_cache.outbox USING due WHERE xid >= pg_snapshot_xmax(pg_current_snapshot())
), forgotten AS (
  DELETE FROM frescor_cache.followers USING due
  WHERE name LIKE 'redis%' AND checkpoint -> 'at' < to_jsonb(extract(epoch FROM now()) - 7 * 86400)
), begun AS (
  INSERT INTO frescor_cache.pruning SELECT WHERE NOT EXISTS (TABLE frescor_cache.pruning) ON CONFLICT DO NOTHING
)
UPDATE frescor_cache.pruning SET snapshot = pg_current_snapshot(), taken_at = clock_timestamp(),
  pruned_through = CASE WHEN EXISTS (SELECT FROM gone) THEN due.taken_at ELSE pruned_through END
FROM due`;

// Recovery from a crash keeps the server's start time, and may hand out ids a second time.
const nextXid = ({ snapshot }: Cursor) => BigInt(snapshot.split(':')[1] ?? 0);

const identityOf = ({ boot, oids }: Cursor) =>
  digest(`${boot}:${oids}`).replace(/[_-]/g, '').slice(0, 10);

/** One named follower's view of the outbox. With a catalog, reads check that too. */
export class Outbox {
  constructor(
    private readonly sql: Sql,
    public name: string,
    private readonly catalog?: Pick<Catalog, 'alongside' | 'dormant'>,
  ) {}

  /** The changes committed since `from`; with no cursor, only the present position. */
  async read(from: Cursor | undefined): Promise<OutboxPage> {
    const statement = (): Statement =>
      this.catalog?.dormant ? [READ_CURSOR, []] : [READ, [from?.snapshot ?? null, this.name]];
    const page = await (this.catalog?.alongside<RawPage>(statement) ??
      queryJson<RawPage>(this.sql, ...statement()));
    const { cursor } = page;
    const rows = page.rows ?? [];
    const changes = new Map<string, string[]>();
    let oldest = cursor.at;
    for (const [xid, tag, writtenAt] of rows) {
      if (tag === null) break;
      const tags = changes.get(xid);
      if (tags) tags.push(normalizeTag(tag));
      else changes.set(xid, [normalizeTag(tag)]);
      oldest = Math.min(oldest, writtenAt);
    }
    for (const [xid, tags] of changes) changes.set(xid, [...new Set(tags)]);
    const behind =
      from !== undefined &&
      (rows.length > MAX_TAGS_PER_READ ||
        rows.at(-1)?.[1] === null ||
        from.boot !== cursor.boot ||
        (from.oids ?? cursor.oids) !== cursor.oids ||
        nextXid(from) > nextXid(cursor) ||
        from.at <= (page.prunedThrough ?? 0));
    const lagMs = (cursor.at - oldest) * 1000;
    const epoch = this.catalog?.dormant ? DORMANT_EPOCH : (page.epoch ?? null);
    return { database: identityOf(cursor), cursor, changes, behind, lagMs, epoch };
  }

  async write(tags: readonly string[]): Promise<void> {
    if (this.catalog?.dormant) throw new Error(OUTBOX_PROBLEMS.missing);
    await this.sql(
      'INSERT INTO frescor_cache.outbox (tags) VALUES (ARRAY(SELECT json_array_elements_text($1::text::json)))',
      [JSON.stringify(tags.map(normalizeTag))],
    );
  }

  /** Starts a new epoch at the present if the identity changed, or the epoch is `disowned`. */
  async follow(identity: string, disowned = ''): Promise<Follower> {
    if (this.catalog?.dormant) {
      return { epoch: DORMANT_EPOCH, checkpoint: (await this.read(undefined)).cursor };
    }
    await this.sql(
      `INSERT INTO frescor_cache.followers AS known VALUES ($1::text, $2::text, $3::text, ${CURSOR})
       ON CONFLICT (name) DO UPDATE
       SET identity = excluded.identity, epoch = excluded.epoch, checkpoint = excluded.checkpoint
       WHERE known.identity <> excluded.identity OR known.epoch = $4::text`,
      [this.name, identity, nonce(), disowned],
    );
    return queryJson<Follower>(
      this.sql,
      `SELECT json_build_object('epoch', epoch, 'checkpoint', checkpoint)::text AS json
       FROM frescor_cache.followers WHERE name = $1::text AND identity = $2::text`,
      [this.name, identity],
    );
  }

  /** Records that everything up to `cursor` has been passed on during `epoch`. */
  async checkpoint(epoch: string, cursor: Cursor): Promise<void> {
    if (this.catalog?.dormant) return;
    await this.sql(
      `UPDATE frescor_cache.followers SET checkpoint = $3::text::jsonb
       WHERE name = $1::text AND epoch = $2::text
         AND checkpoint -> 'at' < $3::text::jsonb -> 'at'`,
      [this.name, epoch, JSON.stringify(cursor)],
    );
  }

  async prune(): Promise<void> {
    if (!this.catalog?.dormant) await this.sql(PRUNE, []);
  }
}
