import { asError } from '../engine/source.js';
import type { EngineEvents } from '../common/events.js';
import type { Logger } from '../common/logger.js';
import type { MistakeLog } from './policy/mistakes.js';

/** Logs each change in the cache's health once, however often it is retried. */
export function logEvents(events: EngineEvents, logger: Logger, mistakes: MistakeLog): void {
  let redisAway = false;
  events.on('redis', (state, cause) => {
    if (state === 'open' && !redisAway) {
      logger.warn(`Redis is not in use until it recovers: ${describe(cause)}`);
      redisAway = true;
    } else if (state === 'trusted' && redisAway) {
      logger.info('Redis is in use again.');
      redisAway = false;
    }
  });
  events.on('outbox', (state, cause = 'it is slow to answer') => {
    if (state === 'failing') logger.warn(`The outbox cannot be read: ${describe(cause)}`);
    else logger.info('The outbox is being read again.');
  });
  events.on('pushes', (state, cause) => {
    if (state === 'heard') return;
    logger.warn(
      `Redis pushes no invalidations, so each request makes a round trip: ${describe(cause)}`,
    );
  });
  events.on('table', (table, problem) => {
    if (problem) logger.warn(`Table "${table}" is not being cached. ${problem}`);
    else logger.info(`Table "${table}" is no longer in doubt.`);
  });
  events.on('coarse', (table, problem) =>
    logger.warn(`A write to table "${table}" may now invalidate all of it. ${problem}`),
  );
  events.on('unencodable', (source, cause) =>
    mistakes.report({
      coordinate: source,
      message: `its values are not cached (${describe(cause)}); return plain data, or name the class in the types option`,
    }),
  );
}

function describe(cause: unknown): string {
  const error = cause instanceof AggregateError ? asError(cause.errors[0]) : asError(cause);
  return error.message.trim();
}
