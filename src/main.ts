#!/usr/bin/env node
import { loadEnvFile } from './app/env.js';
import { createProgram } from './cli/program.js';

try {
  loadEnvFile();
  await createProgram().parseAsync();
} catch (error) {
  console.error(
    process.env.LOG_LEVEL === 'debug' || !(error instanceof Error) ? error : error.message,
  );
  process.exit(1);
}
