import { asError } from '../engine/source.js';
import type { Logger } from '../common/logger.js';
import type { Engine } from '../engine/engine.js';

const LEASE_MS = 30_000;

/** Runs the warmers at start-up and whenever Redis returns, on the replica that takes the lease. */
export function startWarming(
  { engine, enabled, logger }: { engine: Engine; enabled: boolean; logger: Logger },
  warmers: (() => Promise<unknown>)[],
  stopping: AbortSignal,
) {
  if (!enabled || !engine.stampedeProtection || warmers.length === 0) return;
  let running = false;

  async function warm(): Promise<void> {
    if (running) return;
    running = true;
    try {
      const lease = `${engine.namespace}:warming:${engine.redis?.relay.epoch}`;
      const taken = await engine.tryRedis((redis) => redis.set(lease, '1', 'PX', LEASE_MS, 'NX'));
      if (taken || !engine.redis) for (const warmer of warmers) await warmer();
    } catch (error) {
      // A host that is stopping closes its database under the warmer.
      if (!stopping.aborted) logger.warn(`Warming the cache failed: ${asError(error).message}`);
    } finally {
      running = false;
    }
  }

  engine.events.on('redis', (state) => state === 'trusted' && void warm());
  void warm();
}
