// Turns other services' events into invalidations. The bus here is a Redis stream of CloudEvents:
//   XADD shop-events * event '{"type":"rate.changed","subject":"EUR"}'
import { hostname } from 'node:os';
import { createCache } from 'frescor';
import { Redis } from 'ioredis';
import pg from 'pg';
import { z } from 'zod';

const STREAM = 'shop-events';
const GROUP = 'cache';

const { DATABASE_URL, REDIS_URL, BUS_URL = REDIS_URL } = process.env;
if (!DATABASE_URL || !BUS_URL) throw new Error('Set DATABASE_URL, and BUS_URL or REDIS_URL.');

const cloudEvent = z.object({ type: z.string(), subject: z.string() });

function tagsOf(message: string): string[] {
  try {
    const { type, subject } = cloudEvent.parse(JSON.parse(message));
    return type === 'rate.changed' ? [`rate:${subject}`] : [];
  } catch {
    console.error(`Skipped a message that is not an event with a type and a subject: ${message}`);
    return [];
  }
}

// The same database, Redis and prefix as the servers, and no schema.
const pool = new pg.Pool({ connectionString: DATABASE_URL, max: 2 });
const cache = createCache({
  redis: REDIS_URL,
  sql: async (text, values) => (await pool.query(text, values)).rows,
  prefix: 'shop',
});
await cache.start();

const bus = new Redis(BUS_URL);
await bus.xgroup('CREATE', STREAM, GROUP, '0', 'MKSTREAM').catch((error: Error) => {
  if (!error.message.startsWith('BUSYGROUP')) throw error;
});
console.log(`Consuming ${STREAM}`);

type Message = [id: string, fields: string[] | null];
const consumer = ['GROUP', GROUP, hostname(), 'COUNT', 100, 'BLOCK', 1000] as const;

for (;;) {
  // First whatever a consumer took and never acknowledged, then what is new.
  const [, abandoned] = (await bus.xautoclaim(STREAM, GROUP, hostname(), 0, 0)) as [0, Message[]];
  const streams =
    abandoned.length > 0 ? null : await bus.xreadgroup(...consumer, 'STREAMS', STREAM, '>');
  const messages = (streams as [string, Message[]][] | null)?.[0]?.[1] ?? abandoned;
  if (messages.length === 0) continue;

  const tags = messages.flatMap(([, fields]) => tagsOf(fields?.[1] ?? ''));
  // Acknowledged only once the tags are in the outbox. A crash repeats them, which costs a miss.
  if (tags.length > 0) await cache.invalidate(tags);
  await bus.xack(STREAM, GROUP, ...messages.map(([id]) => id));
}
