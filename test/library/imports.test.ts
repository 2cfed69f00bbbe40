// What the built package loads, and what it needs installed.
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot, run } from '../support/index.js';

async function filesLoadedBy(code: string, type = 'module') {
  const hooks = `import { writeSync } from 'node:fs';
    export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));`;
  const script = `const { createRequire, register } = process.getBuiltinModule('module');
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    ${code}
    console.log(Object.keys(createRequire(process.cwd() + '/').cache).join('\\n'));`;
  return run(process.execPath, [`--input-type=${type}`, '-e', script], { cwd: projectRoot });
}

test('an app on Yoga loads neither Apollo nor any part that it leaves out', async () => {
  const output = await filesLoadedBy(`
    const { createCache, useFrescor } = await import('frescor');
    const { createSchema, createYoga } = await import('graphql-yoga');
    const schema = createSchema({ typeDefs: 'type Query { n: Int }' });
    const yoga = createYoga({ schema, plugins: [useFrescor(createCache())] });
    console.log((await yoga.fetch('http://localhost/graphql?query={n}')).headers.get('x-cache'));
    await yoga.dispose();`);
  expect(output).toMatch(/^BYPASS$/m);
  expect(output).toContain('dist/engine/engine.js');
  expect(output).toContain('node_modules/graphql/index.js');
  const unused = 'pg|express|fastify|@apollo|ioredis|zod|prom-client|libpg-query|raw-body';
  expect(output).not.toMatch(RegExp(`dist/(app|cli)/|prisma|pglite|node_modules/(${unused})/`));
});

test('CommonJS can require it', async () => {
  const code = `console.log(require('frescor').createCache().status().outbox);`;
  expect(await filesLoadedBy(code, 'commonjs')).toMatch(/^none$/m);
});

test('its dependencies are the packages that its code imports', () => {
  const manifest = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'));
  const dist = join(projectRoot, 'dist');
  const IMPORT =
    /(?:^(?:import|export) .* from |\bawait import\(|\blazy\()['"]((?:@[\w-]+\/)?\w[\w:.-]*)[\w/.-]*['"][;)]/gm;
  const imported = readdirSync(dist, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.js') && !/^(graphiql|app.generated)\b/.test(file))
    .flatMap((file) => [...readFileSync(join(dist, file), 'utf8').matchAll(IMPORT)])
    .map(([, name]) => name!)
    .filter((name) => !isBuiltin(name));
  const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
  expect(new Set(imported)).toEqual(
    new Set(declared.filter((name) => !name.startsWith('@types/'))),
  );
});
