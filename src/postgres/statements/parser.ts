import { lazy } from '../../common/lazy.js';

/** Postgres's own parser, as WebAssembly. */
export const parser = lazy<typeof import('libpg-query')>('libpg-query');
