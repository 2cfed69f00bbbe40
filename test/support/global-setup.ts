import type { TestProject } from 'vitest/node';
import { findProgram } from '../../tools/binaries.js';
import { startPostgres } from '../../tools/postgres.js';

declare module 'vitest' {
  export interface ProvidedContext {
    postgresUrl: string;
  }
}

export default async function startSharedPostgres(project: TestProject) {
  // Installed here if need be, before test files can race to do it.
  await findProgram('redis');
  const postgres = await startPostgres();
  project.provide('postgresUrl', postgres.url);
  return () => postgres.stop();
}
