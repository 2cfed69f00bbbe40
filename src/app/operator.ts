import { z } from 'zod';
import type { OperatorListener } from '../index.js';
import type { App } from './app.js';
import { type Env, parseEnv, wholeNumber } from './env.js';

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

/**
 * The metrics, the live page and the trace: behind ADMIN_TOKEN, or open in the demo on loopback.
 * Undefined where they are off.
 */
export function createOperator({ cache, settings }: App, env: Env): OperatorListener | undefined {
  const { ADMIN_TOKEN: token, CACHE_AUDITS_PER_MINUTE: auditsPerMinute } =
    readOperatorSettings(env);
  const local = !settings.DATABASE_URL && LOOPBACK.test(settings.HOST);
  if (!token && !local) return undefined;
  return cache.operator({ token, local, auditsPerMinute });
}
