import { nonce } from '../../common/nonce.js';
import type { Sql } from '../../postgres/outbox.js';

export const LEASE_MS = 10_000;

const NOW = 'extract(epoch FROM clock_timestamp())';

// A row, not an advisory lock, so that it works behind PgBouncer. The epoch names the holder.
const CLAIM = `INSERT INTO frescor_cache.followers AS lease
  VALUES ($1::text, 'lease', $2::text, jsonb_build_object('until', ${NOW} + ${LEASE_MS / 1000}))
  ON CONFLICT (name) DO UPDATE SET epoch = excluded.epoch, checkpoint = excluded.checkpoint
  WHERE lease.epoch = excluded.epoch OR (lease.checkpoint ->> 'until')::numeric < ${NOW}
  RETURNING name`;

const RELEASE = 'DELETE FROM frescor_cache.followers WHERE name = $1::text AND epoch = $2::text';

/** Lets one replica at a time call a CDN, so that a rate limit has only one caller to count. */
export class Lease {
  private readonly holder = nonce();

  constructor(
    private readonly sql: Sql,
    private readonly name: string,
  ) {}

  /** Takes or renews the lease, unless another replica holds it. */
  async claim(): Promise<boolean> {
    return (await this.sql(CLAIM, [this.name, this.holder])).length > 0;
  }

  async release(): Promise<void> {
    await this.sql(RELEASE, [this.name, this.holder]);
  }
}
