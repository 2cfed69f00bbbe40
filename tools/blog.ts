// `npm run blog`: the blog example, on a Postgres and a Redis of its own.
import { join } from 'node:path';
import { createBlogDatabase, follow } from './blog-database.js';
import { startPostgres } from './postgres.js';
import { exitOnSignals, launch, projectRoot } from './processes.js';
import { startRedis } from './redis.js';

exitOnSignals();
const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
const DATABASE_URL = await createBlogDatabase(postgres);
await follow(DATABASE_URL);
console.log(`Postgres: ${join(postgres.bin, 'psql')} ${DATABASE_URL}`);
console.log('Ctrl-C stops everything and deletes the data.');

const blog = launch(process.execPath, ['--import=tsx', 'examples/blog/main.ts'], {
  cwd: projectRoot,
  env: { ...process.env, DATABASE_URL, REDIS_URL: redis.url },
  onOutput: (text) => void process.stdout.write(text),
});
process.exit((await blog.exited).code ?? 1);
