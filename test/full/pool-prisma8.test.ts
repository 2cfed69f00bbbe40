import { join } from 'node:path';
import { describe } from 'vitest';
import { testClient } from '../pool/clients/suite.js';
import { projectRoot, run } from '../support/index.js';

// Prisma 8 needs Node 22, so its packages are kept out of the project's own.
describe.runIf(Number.parseInt(process.versions.node) >= 22)('on Node 22 or later', async () => {
  const folder = join(projectRoot, 'test/pool/clients/prisma8');
  await run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: folder });
  const { openPrisma8 } = await import(join(folder, 'adapter.ts'));
  testClient('Prisma 8', openPrisma8);
});
