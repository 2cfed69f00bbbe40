export type { CdnOptions } from './options.js';
