// Gives the CDN and the operator's monitor the parts of the engine that they need, and no more.
import { Cdn } from './cdn/cdn.js';
import type { CdnOptions } from './cdn/options.js';
import type { Logger } from './common/logger.js';
import type { Engine } from './engine/engine.js';
import type { Declarations } from './operator/declarations.js';
import { Monitor, type MonitorParts, type OperatorOptions } from './operator/monitor.js';

export function createCdn(
  engine: Engine,
  own: { varies: boolean; logger: Logger },
  options: CdnOptions | undefined,
): Cdn {
  const { sql, prefix, tables, catalog, clock, invalidations } = engine;
  const status = () => engine.status();
  return new Cdn({ sql, prefix, tables, catalog, clock, invalidations, status, ...own }, options);
}

type OwnParts = Pick<MonitorParts, 'responses' | 'statements' | 'purgers' | 'logger'> &
  Pick<Declarations, 'loaders' | 'plan'>;

export function createMonitor(
  engine: Engine,
  { loaders, plan, ...own }: OwnParts,
  options: OperatorOptions,
): Monitor {
  const { clock, events, memory, codec, stampedeProtection, invalidations, freshness } = engine;
  const { tables, catalog, redis } = engine;
  const parts: MonitorParts = {
    ...own,
    clock,
    events,
    memory,
    codec,
    stampedeProtection,
    invalidations,
    freshness,
    declarations: {
      loaders,
      plan,
      tables,
      keyedTables: () => catalog?.keyedTables() ?? [],
      suspendedTables: () => Object.keys(catalog?.suspended() ?? {}),
    },
    status: () => engine.status(),
    backlog: () => redis?.relay.backlog ?? 0,
    redis() {
      if (!redis?.relay.trusted) return undefined;
      const { client, namespace } = redis.relay.link;
      return { client, namespace, tokenKey: redis.store.tokenKey };
    },
  };
  return new Monitor(parts, options);
}
