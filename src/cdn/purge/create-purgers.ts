import { within, type Clock } from '../../common/clock.js';
import type { Sql } from '../../postgres/outbox.js';
import type { Logger } from '../../common/logger.js';
import type { EngineStatus } from '../../engine/engine.js';
import type { Catalog } from '../../postgres/catalog.js';
import { Keys } from '../keys.js';
import type { CdnOptions } from '../options.js';
import { PROVIDERS } from '../providers.js';
import { SETTLE_MS, SETTLE_UNDER_FAULTS_MS } from '../timing.js';
import { PurgeKeys, tagsOfKeyed, type TableTags } from './purge-keys.js';
import { Purger } from './purger.js';
import { targetsOf } from './targets.js';

export interface PurgingParts {
  readonly sql: Sql | undefined;
  readonly prefix: string;
  readonly tables: readonly TableTags[];
  readonly catalog: Pick<Catalog, 'keyedTables' | 'dormant'> | undefined;
  readonly status: () => EngineStatus;
  readonly clock: Clock;
  readonly logger: Logger;
}

const QUERY_DEADLINE_MS = 5000;

/** One for each target, so that a Varnish that is down holds up no other. */
export function createPurgers(
  { sql, prefix, tables, catalog, status, clock, logger }: PurgingParts,
  options: CdnOptions,
): Purger[] {
  const targets = targetsOf(options);
  if (targets.length === 0) {
    if (!options.assets) return [];
    throw new TypeError('Expected `cdn.purge` beside `cdn.assets`: without it they stay cached.');
  }
  if (!sql)
    throw new TypeError('Expected `pool` or `sql` beside `cdn`: purges are driven by the outbox.');

  const responseKeys = PROVIDERS[options.provider].keyHeader && new Keys(prefix);
  const keys = new PurgeKeys(responseKeys, options.assets ?? {}, () => [
    ...tables,
    ...(catalog?.keyedTables().map(tagsOfKeyed) ?? []),
  ]);
  const isDormant = () => catalog?.dormant ?? false;
  const settleMs = () => {
    const { redis, outbox } = status();
    const healthy = outbox === 'current' && (redis === 'trusted' || redis === 'none');
    return healthy ? SETTLE_MS : SETTLE_UNDER_FAULTS_MS;
  };
  const parts = {
    cdn: options,
    keys,
    sql: withDeadline(sql),
    prefix,
    isDormant,
    settleMs,
    clock,
    logger,
  };
  return targets.map((target) => new Purger({ ...parts, target }));
}

/** A query on a dead connection may never settle, and would stop all purging with it. */
function withDeadline(sql: Sql): Sql {
  return async (text, values) => {
    const rows = await within(QUERY_DEADLINE_MS, sql(text, values));
    if (!rows) throw new Error(`Postgres gave no answer in ${QUERY_DEADLINE_MS} ms`);
    return rows;
  };
}
