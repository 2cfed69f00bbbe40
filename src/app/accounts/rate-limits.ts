import { RateLimiterMemory, RateLimiterPostgres, type RateLimiterRes } from 'rate-limiter-flexible';
import { refusal } from '../common/errors.js';
import type { Services } from '../services.js';

const WRITES = { points: 3000, duration: 60 };
const SIGN_IN_FAILURES = { points: 10, duration: 15 * 60 };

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

  return {
    /** Counts a write by a user or an address, on this replica. */
    async write(who: string): Promise<void> {
      if (settings.RATE_LIMIT_ENABLED)
        refuseOver(WRITES.points, await writes.penalty(who), 'writes');
    },

    /** Returns what `isRight` says of a password, unless there were too many wrong ones. */
    async signIn(who: string, isRight: () => Promise<boolean>): Promise<boolean> {
      if (!settings.RATE_LIMIT_ENABLED) return isRight();
      await refuseAfterFailures(who);
      // Guesses sent together all pass the first check, so the verdict is checked too.
      if (await isRight()) {
        await refuseAfterFailures(who);
        return true;
      }
      refuseOver(SIGN_IN_FAILURES.points, await failures.penalty(who), 'failed sign-ins');
      return false;
    },
  };
}
