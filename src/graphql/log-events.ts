import { asError } from '../engine/source.js';
import type { Runtime } from './runtime.js';

/** Logs each change in the cache's health once, however often it is retried. */
export function logEvents(runtime: Runtime): void {
  const { engine, logger } = runtime;
  let redisAway = false;
  engine.events.on('redis', (state, cause) => {
    if (state === 'open' && !redisAway) {
      logger.warn(`Redis is not in use until it recovers: ${describe(cause)}`);
      redisAway = true;
    } else if (state === 'trusted' && redisAway) {
      logger.info('Redis is in use again.');
      redisAway = false;
    }
  });
  engine.events.on('outbox', (state, cause = 'it is slow to answer') => {
    if (state === 'failing') logger.warn(`The outbox cannot be read: ${describe(cause)}`);
    else logger.info('The outbox is being read again.');
  });
  engine.events.on('table', (table, problem) => {
    if (problem) logger.warn(`Table "${table}" is not being cached. ${problem}`);
    else logger.info(`Table "${table}" is no longer in doubt.`);
  });
  engine.events.on('coarse', (table, problem) =>
    logger.warn(`A write to table "${table}" may now invalidate all of it. ${problem}`),
  );
  engine.events.on('unencodable', (source, cause) =>
    runtime.report({
      coordinate: source,
      message: `its values are not cached (${describe(cause)}); return plain data, or name the class in the types option`,
    }),
  );
}

function describe(cause: unknown): string {
  const error = cause instanceof AggregateError ? asError(cause.errors[0]) : asError(cause);
  return error.message.trim();
}
