export type { CdnOptions } from './edge.js';
