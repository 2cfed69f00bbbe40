import { nonce } from '../../common/nonce.js';
import type { Sql } from '../../postgres/outbox.js';

export const LEASE_MS = 10_000;

const NOW = 'extract(epoch FROM clock_timestamp())';

// A row, not an advisory lock, so that it works behind PgBouncer. Its `epoch` names the holder, and
// its `checkpoint` has the lease's end and whether the CDN refused the latest purge.
const CLAIM = `WITH claimed AS (
  INSERT INTO frescor_cache.followers AS lease
  VALUES ($1::text, 'lease', $2::text, jsonb_build_object('until', ${NOW} + ${LEASE_MS / 1000}))
  ON CONFLICT (name) DO UPDATE
  SET epoch = excluded.epoch, checkpoint = lease.checkpoint || excluded.checkpoint
  WHERE lease.epoch = excluded.epoch OR (lease.checkpoint ->> 'until')::numeric < ${NOW}
  RETURNING name
)
SELECT EXISTS (TABLE claimed) AS held, EXISTS (
  SELECT FROM frescor_cache.followers WHERE name = $1::text AND checkpoint @> '{"failing": true}'
) AS failing`;

const AMEND = `UPDATE frescor_cache.followers SET checkpoint = checkpoint || $3::text::jsonb
  WHERE name = $1::text AND epoch = $2::text`;

export interface Claim {
  readonly held: boolean;
  /** As the latest holder left it, so that every replica knows. */
  readonly failing: boolean;
}

/** Lets one replica at a time call a CDN, so that a rate limit has only one caller to count. */
export class Lease {
  private readonly holder = nonce();

  constructor(
    private readonly sql: Sql,
    private readonly name: string,
  ) {}

  /** Takes or renews the lease, unless another replica holds it. */
  async claim(): Promise<Claim> {
    const [claim] = await this.sql(CLAIM, [this.name, this.holder]);
    return claim as unknown as Claim;
  }

  setFailing(failing: boolean): Promise<void> {
    return this.amend({ failing });
  }

  release(): Promise<void> {
    return this.amend({ until: 0 });
  }

  private async amend(changes: object): Promise<void> {
    await this.sql(AMEND, [this.name, this.holder, JSON.stringify(changes)]);
  }
}
