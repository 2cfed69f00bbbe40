export type { FieldTuning } from './tuning/tuning.js';
export type { OperatorOptions } from './monitor.js';
export type { PurgeResult } from './purge.js';
export type { Report } from './report.js';
export type { OperatorListener } from './routes.js';
