import { expect, test } from 'vitest';
import { projectRoot, run } from '../support/index.js';

test('importing the library loads neither the demo, Prisma, PGlite nor pg', async () => {
  const hooks = `import { writeSync } from 'node:fs';
    export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));`;
  const script = `import { createRequire, register } from 'node:module';
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    (await import('frescor')).createCache();
    console.log(Object.keys(createRequire(process.cwd() + '/').cache).join('\\n'));`;
  const output = await run(process.execPath, ['--input-type=module', '-e', script], {
    cwd: projectRoot,
  });
  expect(output).toContain('dist/engine/engine.js');
  expect(output).toContain('node_modules/graphql/index.js');
  expect(output).not.toMatch(
    /dist\/(app|cli)\/|prisma|pglite|node_modules\/(pg|express|fastify)\//,
  );
});
