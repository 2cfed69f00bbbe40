// Replicas of one release share entries with no setting. Other releases and other apps never do.
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { defer, projectRoot, run, startRedis, temporaryFolder } from '../support/index.js';

const SERVER = `
import { ApolloServer } from '@apollo/server';
import { createCache, directives } from ${JSON.stringify(path.join(projectRoot, 'dist/index.js'))};
import { describe } from './lib/helper.js';
const cache = createCache({ redis: process.env.REDIS_URL, logger: { info() {}, warn() {} } });
const server = new ApolloServer({
  typeDefs: [directives, 'type Query { text: String @cacheControl(maxAge: 60) }'],
  resolvers: { Query: { text: async () => describe(process.env.REPLICA) } },
  plugins: [cache.plugin],
});
const until = async (check) => { while (!(await check())) await new Promise((done) => setTimeout(done, 10)); };
await server.start();
await until(() => cache.status().redis === 'trusted');
const { body } = await server.executeOperation({ query: '{ text }' });
await until(() => cache.engine.tryRedis(async (redis) => (await redis.keys('*:lock:*')).length === 0));
console.log(body.singleResult.data.text);
await server.stop();`;

test('entries are shared by the same code in any folder, and by no other code', async () => {
  const redis = await startRedis();
  async function ask(REPLICA: string, name: string, word: string) {
    const { path: cwd, remove } = temporaryFolder('release');
    defer(remove);
    fs.mkdirSync(path.join(cwd, 'lib'));
    fs.symlinkSync(path.join(projectRoot, 'node_modules'), path.join(cwd, 'node_modules'));
    fs.writeFileSync(path.join(cwd, 'package.json'), JSON.stringify({ name, type: 'module' }));
    fs.writeFileSync(path.join(cwd, 'server.js'), SERVER);
    fs.writeFileSync(
      path.join(cwd, 'lib/helper.js'),
      `export const describe = (by) => '${word} ' + by;`,
    );
    fs.writeFileSync(path.join(cwd, 'server.log'), REPLICA);
    const env = { REPLICA, REDIS_URL: redis.url };
    return (await run(process.execPath, ['server.js'], { cwd, env })).trim();
  }
  expect(await ask('a', 'shop', 'old')).toBe('old a');
  expect(
    await Promise.all([ask('b', 'shop', 'old'), ask('c', 'shop', 'new'), ask('d', 'blog', 'old')]),
  ).toEqual(['old a', 'new c', 'old d']);
});
