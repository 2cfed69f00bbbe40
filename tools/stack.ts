// `npm run stack`: Postgres, Redis and two replicas on this machine, without Docker.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import getPort from 'get-port';
import { loadEnvFile } from '../src/app/env.js';
import { readSettings } from '../src/app/settings.js';
import { seed, startReplica } from './frescor.js';
import { startPostgres } from './postgres.js';
import { exitOnSignals } from './processes.js';
import { startRedis } from './redis.js';

const PASSED_THROUGH = /^(CACHE_|RATE_LIMIT_|CORS_ORIGINS$|LOG_LEVEL$|(TOKEN|SESSION)_TTL$)/;

const print = (text: string) => void process.stdout.write(text);

async function runStack() {
  loadEnvFile();
  const firstPort = readSettings(process.env).PORT;
  const ports = [firstPort, firstPort + 1];
  for (const port of ports) {
    if ((await getPort({ host: '127.0.0.1', port })) !== port) {
      throw new Error(`Port ${port} is in use. Stop what listens there, or set PORT.`);
    }
  }
  const settings = Object.entries(process.env).filter(([name]) => PASSED_THROUGH.test(name));

  const postgres = await startPostgres({
    durable: true,
    settings: { shared_preload_libraries: 'pg_stat_statements' },
  });
  const redis = await startRedis();
  const env = {
    ...Object.fromEntries(settings),
    ADMIN_TOKEN: process.env.ADMIN_TOKEN || randomBytes(24).toString('hex'),
    DATABASE_URL: await postgres.createDatabase({ name: 'frescor' }),
    REDIS_URL: redis.url,
  };
  await seed(env.DATABASE_URL, [], { onOutput: print });
  const replicas = await Promise.all(
    ports.map((port) => startReplica({ ...env, PORT: String(port) }, { onOutput: print })),
  );

  print(`
  Replicas     ${replicas.map(({ url }) => url).join('  ')}
  Redis        ${redis.program.replace(/server$/, 'cli')} -p ${redis.port}
  Postgres     ${join(postgres.bin, 'psql')} ${env.DATABASE_URL}
  ADMIN_TOKEN  ${env.ADMIN_TOKEN}

Ctrl-C stops everything and deletes the data.
`);
  // One replica may be killed on purpose, to watch the other carry on.
  await Promise.all(replicas.map(({ exited }) => exited));
  throw new Error('Both replicas have exited.');
}

exitOnSignals();
await runStack().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
