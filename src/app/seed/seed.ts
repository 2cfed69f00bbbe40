import { setImmediate } from 'node:timers/promises';
import { hashPassword } from '../accounts/passwords.js';
import type { Database, Transaction } from '../database/database.js';
import { DEMO_ACCOUNT } from './defaults.js';
import * as statements from './statements.js';

const LOCK = 72_707_370;
const BATCH = 50_000;

export interface SeedOptions extends statements.Sizes {
  password?: string;
  onProgress?: (kind: string, done: number, total: number) => void;
}

interface Step {
  kind: string;
  total: number;
  write: (transaction: Transaction, range: [first: number, last: number]) => Promise<unknown>;
}

/** Writes a step's next batch together with its progress. Undefined when nothing is left. */
function writeBatch(database: Database, { kind, total, write }: Step) {
  return database.transaction(async (transaction) => {
    const { sql, script } = transaction;
    await script(
      `SELECT pg_advisory_xact_lock(${LOCK}); SET LOCAL jit = off; SET LOCAL work_mem = '64MB'`,
    );
    const [progress] = await sql('SELECT done FROM seed_progress WHERE kind = $1', [kind]);
    const done = Number(progress?.done ?? 0);
    if (done >= total) return undefined;
    const last = Math.min(done + BATCH, total);
    await write(transaction, [done + 1, last]);
    await sql(
      'INSERT INTO seed_progress VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET done = $2',
      [kind, last],
    );
    return last;
  });
}

function stepsFor(sizes: statements.Sizes, password: string): Step[] {
  const numbered = (kind: string, total: number, statement: string): Step => ({
    kind,
    total,
    write: ({ sql }, range) => sql(statement, range),
  });

  const writeUsers: Step['write'] = async ({ sql, script }, range) => {
    const [taken] = await sql(statements.takenHandles, range);
    if (taken) throw new Error(`Cannot seed: a real user has the handle ${String(taken.handle)}.`);
    await sql(statements.users(await hashPassword(password)), range);
    // Every later step joins on handles, and needs the planner to know how many there are.
    await script('ANALYZE users');
  };

  return [
    { kind: 'users', total: sizes.users, write: writeUsers },
    numbered('follow lists', sizes.users, statements.follows(sizes)),
    numbered('events', sizes.events, statements.events(sizes)),
    numbered('posts', sizes.posts, statements.posts(sizes)),
    {
      kind: 'likes, drafts and advertisements',
      total: Math.min(sizes.posts, 1),
      write: ({ script }) => script(`${statements.likes(sizes)}; ${statements.finishingTouches}`),
    },
  ];
}

/**
 * Grows the demo data to the given sizes, and returns whether it wrote any. It can be repeated,
 * interrupted, or run twice at once.
 */
export async function seed(database: Database, options: SeedOptions): Promise<boolean> {
  let wrote = false;
  for (const step of stepsFor(options, options.password ?? DEMO_ACCOUNT.password)) {
    for (let done; (done = await writeBatch(database, step)); wrote = true) {
      options.onProgress?.(step.kind, done, step.total);
      // PGlite never yields to the event loop, where Ctrl-C is heard.
      await setImmediate();
    }
  }
  // Lets the first queries be planned well, and be answered from indexes alone.
  if (wrote)
    await database.prisma
      .$executeRaw`VACUUM ANALYZE users, follows, events, posts, post_hashtags, likes`;
  return wrote;
}
