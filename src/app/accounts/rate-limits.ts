import { RateLimiterMemory, RateLimiterPostgres, type RateLimiterRes } from 'rate-limiter-flexible';
import { refusal } from '../common/errors.js';
import { KeyedQueue } from '../common/keyed-queue.js';
import { hashToken } from '../context.js';
import type { Services } from '../services.js';

const WRITES = { points: 3000, duration: 60 };
const SIGN_IN_FAILURES = { points: 10, duration: 15 * 60 };
const MAX_WAITING_PASSWORDS = 100;

export type RateLimits = ReturnType<typeof createRateLimits>;

function refuseOver(limit: number, used: RateLimiterRes | null, what: string): void {
  if (!used || used.consumedPoints <= limit) return;
  const retryAfterSeconds = Math.ceil(used.msBeforeNext / 1000);
  const message = `Too many ${what}. Try again in ${retryAfterSeconds} s.`;
  throw refusal('RATE_LIMITED', message, { retryAfterSeconds });
}

export function createRateLimits({ db, settings }: Services) {
  const writes = new RateLimiterMemory(WRITES);
  // In Postgres, so that guessing gets no faster with more replicas, nor when Redis is down.
  const failures = new RateLimiterPostgres({
    ...SIGN_IN_FAILURES,
    tableName: 'sign_in_failures',
    tableCreated: true,
    storeType: 'client',
    storeClient: {
      // Drops the statement's name, as named statements fail behind PgBouncer.
      async query({ text, values }: { text: string; values: unknown[] }) {
        type Row = { points: number; expire: bigint };
        const found = await db.$queryRawUnsafe<Row[]>(text, ...values);
        const rows = found.map(({ points, expire }) => ({ points, expire: Number(expire) }));
        return { rows, rowCount: rows.length };
      },
    },
  });

  async function refuseAfterFailures(who: string) {
    refuseOver(SIGN_IN_FAILURES.points - 1, await failures.get(who), 'failed sign-ins');
  }

  const hashes = new KeyedQueue();
  const attempts = new KeyedQueue();

  /** Node hashes on four threads. An address gets one at a time, so it cannot hold up the others. */
  async function hash<T>(address: string, task: () => Promise<T>): Promise<T> {
    if (!settings.RATE_LIMIT_ENABLED) return task();
    if (hashes.length(address) < MAX_WAITING_PASSWORDS) return hashes.run(address, task);
    const message = 'Too many passwords at once. Try again in 10 s.';
    throw refusal('RATE_LIMITED', message, { retryAfterSeconds: 10 });
  }

  return {
    hash,

    /** Counts a write by a user or an address, on this replica. */
    async write(who: string): Promise<void> {
      if (settings.RATE_LIMIT_ENABLED)
        refuseOver(WRITES.points, await writes.penalty(who), 'writes');
    },

    /** Returns what `isRight` says of a password, unless there were too many wrong ones. */
    async signIn(address: string, handle: string, isRight: () => Promise<boolean>) {
      if (!settings.RATE_LIMIT_ENABLED) return isRight();
      // Hashed, because people do type their password into the wrong box.
      const who = hashToken(`${address} ${handle}`);
      // One at a time, so that guesses beyond the limit are refused before they cost a hash.
      return attempts.run(who, async () => {
        await refuseAfterFailures(who);
        // Guesses sent to several replicas at once all pass that check, so it is made again.
        if (await hash(address, isRight)) {
          await refuseAfterFailures(who);
          return true;
        }
        refuseOver(SIGN_IN_FAILURES.points, await failures.penalty(who), 'failed sign-ins');
        return false;
      });
    },
  };
}
