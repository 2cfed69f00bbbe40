import bytes from 'bytes';
import ms from 'ms';
import { z } from 'zod';
import { parseRedisUrl } from '../index.js';
import {
  duration,
  type Env,
  flag,
  listOf,
  parseDuration,
  parseEnv,
  setting,
  wholeNumber,
} from './env.js';

export type Settings = ReturnType<typeof readSettings>;

const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;

const databaseUrl = setting('a URL such as postgres://user:password@host:5432/database', (text) =>
  // A Unix socket's URL has no host, which URL accepts only without credentials.
  /^postgres(ql)?:\/\//.test(text) && URL.canParse(text.replace('@/', '@host/')) ? text : undefined,
);

const redisUrl = setting(
  'a URL such as redis://host:6379, rediss://…, redis+cluster://… or redis+sentinel://…',
  (text) => {
    try {
      parseRedisUrl(text);
      return text;
    } catch {
      return undefined;
    }
  },
);

const origins = listOf(
  '* or origins such as https://app.example.com,http://localhost:5173',
  (text) =>
    text === '*'
      ? text
      : /^https?:\/\/[^/*?#@]+\/?$/i.test(text) && URL.canParse(text)
        ? new URL(text).origin
        : undefined,
);

const overrides = listOf('coordinates and durations such as Query.cities=5m,User=30s', (text) => {
  const [, coordinate, value] = text.match(/^(\w+(?:\.\w+)?) *= *(.+)$/) ?? [];
  const maxAge = parseDuration(value ?? '');
  return coordinate && maxAge !== undefined ? ([coordinate, maxAge] as const) : undefined;
});

const lifetime = duration.refine((value) => value >= 1000, 'a duration of at least 1s');

const memory = setting('a size of at least 1mb, with its unit, such as 256mb or 2gb', (text) => {
  const size = /^[\d.]+ *[kmg]b$/i.test(text) ? bytes.parse(text) : null;
  return size && size >= 2 ** 20 ? size : undefined;
});

const variables = {
  HOST: z
    .string()
    .regex(
      /^([\w.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*)$/i,
      'a host name or an IP address, with no port',
    )
    .default('127.0.0.1'),
  PORT: wholeNumber(0, 65_535).default(4000),
  DATABASE_URL: databaseUrl.optional(),
  DATABASE_POOL_SIZE: wholeNumber(1, 1000).default(10),
  REDIS_URL: redisUrl.optional(),
  DEMO_DIR: z.string().default('.frescor/demo'),
  CORS_ORIGINS: origins.optional(),
  PROXY_HOPS: wholeNumber(0, 10).default(0),
  RATE_LIMIT_ENABLED: flag.default(true),
  TOKEN_TTL: lifetime.default(ms('30d')),
  SESSION_TTL: lifetime.default(ms('30d')),
  LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(LOG_LEVELS, `one of ${LOG_LEVELS.join(', ')}`))
    .default('info'),
  CACHE_ENABLED: flag.default(true),
  CACHE_STAMPEDE_PROTECTION: flag.default(true),
  CACHE_PREFIX: z
    .string()
    .regex(/^[\w.:-]{1,64}$/, 'up to 64 letters, digits, dots, colons, dashes or underscores')
    .optional(),
  CACHE_MEMORY: memory.optional(),
  CACHE_TTL_EVENT: duration.optional(),
  CACHE_TTL_LIST: duration.optional(),
  CACHE_OVERRIDES: overrides.default([]),
};

/** The server's settings, under the names of their variables. Durations are in milliseconds. */
export function readSettings(env: Env) {
  return parseEnv(env, variables);
}

/** The policies that replace those of the schema, by coordinate. */
export function policyOverrides(settings: Settings): Record<string, { maxAge: number }> {
  const lifetimes = [
    ['Event', settings.CACHE_TTL_EVENT] as const,
    ['Query.events', settings.CACHE_TTL_LIST] as const,
    ...settings.CACHE_OVERRIDES,
  ];
  return Object.fromEntries(
    lifetimes.flatMap(([coordinate, milliseconds]) =>
      milliseconds === undefined ? [] : [[coordinate, { maxAge: milliseconds / 1000 }]],
    ),
  );
}
