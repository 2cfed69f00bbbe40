import type { Logger } from 'pino';
import { z } from 'zod';
import type { Cache, OperatorListener } from '../index.js';
import type { Context } from './context.js';
import { type Env, parseEnv, wholeNumber } from './settings.js';

export interface OperatorOptions {
  cache: Cache<Context>;
  env: Env;
  demo: boolean;
  host: string;
  logger: Logger;
}

export interface Operator {
  handle: OperatorListener;
  close(): void | Promise<void>;
}

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1)$/i;

export function readOperatorSettings(env: Env) {
  return parseEnv(env, {
    ADMIN_TOKEN: z
      .string()
      .regex(/^[!-~]{16,}$/, '16 or more ASCII characters, such as `openssl rand -hex 24` prints')
      .optional(),
    CACHE_AUDITS_PER_MINUTE: wholeNumber(0, 6000).optional(),
  });
}

/** The metrics, the live page and the trace: behind ADMIN_TOKEN, or open in the demo on loopback. */
export function createOperator({ cache, env, demo, host }: OperatorOptions): Operator {
  const settings = readOperatorSettings(env);
  const handle = cache.operator({
    token: settings.ADMIN_TOKEN,
    local: demo && LOOPBACK.test(host),
    auditsPerMinute: settings.CACHE_AUDITS_PER_MINUTE,
    // Its tag follows whom the viewer follows; the ranking moves with every like.
    approximate: ['feed:recommended'],
  });
  return { handle, close() {} };
}
