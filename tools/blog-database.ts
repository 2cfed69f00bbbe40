import { readFileSync } from 'node:fs';
import { runCli } from './frescor.js';
import { query, type Postgres } from './postgres.js';

const FILES = ['migrations/0_init/migration.sql', 'seed.sql'];

/** Creates a database with the blog example's tables and data, and gives its URL. */
export async function createBlogDatabase(postgres: Pick<Postgres, 'createDatabase'>) {
  const url = await postgres.createDatabase();
  for (const file of FILES) {
    await query(
      url,
      readFileSync(new URL(`../examples/blog/prisma/${file}`, import.meta.url), 'utf8'),
    );
  }
  return url;
}

/** Runs `frescor follow` for every table. */
export async function follow(DATABASE_URL: string, flag: '--apply' | '--drop' = '--apply') {
  const { code, stderr } = await runCli(['follow', flag], {
    env: { DATABASE_URL },
  });
  if (code !== 0) throw new Error(`frescor follow failed:\n${stderr}`);
}
