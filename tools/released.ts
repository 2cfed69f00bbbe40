import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot, run } from './processes.js';

/** Version 0.1.0. */
const COMMIT = '6f15a55';

/** Builds the last release from this repository's history, with today's dependencies. */
export async function buildRelease(folder: string): Promise<void> {
  const archive = join(folder, 'source.tar');
  await run('git', ['archive', '--output', archive, COMMIT], { cwd: projectRoot });
  await run('tar', ['-xf', archive], { cwd: folder });
  symlinkSync(join(projectRoot, 'node_modules'), join(folder, 'node_modules'));
  const env = {
    ...process.env,
    PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
    CHECKPOINT_DISABLE: '1',
  };
  const runTool = (name: string, args: string[]) =>
    run(join(projectRoot, 'node_modules/.bin', name), args, { cwd: folder, env });
  await runTool('prisma', ['generate']);
  // The resolvers' generated types are missing, and add no code.
  await runTool('tsc', ['-p', 'tsconfig.build.json', '--noCheck', '--declaration', 'false']);
}
