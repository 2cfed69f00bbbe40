import { openDatabase } from '../app/database/open.js';
import type { Env } from '../app/env.js';
import { DEMO_ACCOUNT } from '../app/seed/defaults.js';
import { seed, type SeedOptions } from '../app/seed/seed.js';
import { readSettings } from '../app/settings.js';

function printProgress(kind: string, done: number, total: number): void {
  const share = `: ${done.toLocaleString('en')} of ${total.toLocaleString('en')}`;
  console.log(`Seeded ${kind}${total > 1 ? share : ''}`);
}

export async function seedDatabase(env: Env, options: SeedOptions): Promise<void> {
  const database = await openDatabase(readSettings(env));
  try {
    const wrote = await seed(database, { ...options, onProgress: printProgress });
    const password = options.password === DEMO_ACCOUNT.password ? options.password : 'you gave';
    console.log(
      wrote
        ? `Done. Sign in as ${DEMO_ACCOUNT.handle}, with the password ${password}`
        : 'The database has this much demo data already.',
    );
  } finally {
    await database.close();
  }
}
