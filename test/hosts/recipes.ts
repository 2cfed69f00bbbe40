import { readFileSync } from 'node:fs';

const page = readFileSync(new URL('../../docs/servers.md', import.meta.url), 'utf8');

/** The first code under a heading of docs/servers.md, and the file that its first line names. */
export function recipe(heading: string) {
  const section = page.slice(page.indexOf(`# ${heading}\n`));
  const [, code, file] = /```ts\n(\/\/ (\S+)\n[^]*?)```/.exec(section)!;
  return { file: file!, code: code! };
}

/** The compiler options of a new NestJS project, less those that only place its output. */
export const NEST_OPTIONS = {
  module: 'nodenext',
  moduleResolution: 'nodenext',
  resolvePackageJsonExports: true,
  esModuleInterop: true,
  isolatedModules: true,
  declaration: true,
  emitDecoratorMetadata: true,
  experimentalDecorators: true,
  target: 'ES2023',
  skipLibCheck: true,
  strictNullChecks: true,
};
