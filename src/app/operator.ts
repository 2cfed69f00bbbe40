import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import type { Cache } from '../index.js';
import type { Context } from './context.js';
import type { Env } from './settings.js';

export interface OperatorOptions {
  cache: Cache<Context>;
  env: Env;
  demo: boolean;
  host: string;
  logger: Logger;
}

export interface Operator {
  /** Answers the request and returns true, if its path is an operator's. */
  handle(request: IncomingMessage, response: ServerResponse): boolean;
  /** Called when the server starts to drain. */
  close(): void | Promise<void>;
}

export function createOperator(_options: OperatorOptions): Operator {
  return { handle: () => false, close() {} };
}
