import { destination, type Logger, pino } from 'pino';
import type { Settings } from './settings.js';

/** Drops an error's other properties, which may hold a row, or a Redis command with a password. */
function withoutData(error: unknown) {
  if (!(error instanceof Error)) return error;
  const { name, message, stack } = error;
  return { type: name, message, code: 'code' in error ? error.code : undefined, stack };
}

/** JSON lines on stderr. Requests, their headers and their variables are never logged. */
export function createLogger({ LOG_LEVEL }: Settings): Logger {
  const serializers = { err: withoutData, error: withoutData };
  return pino({ level: LOG_LEVEL, serializers }, destination(2));
}
