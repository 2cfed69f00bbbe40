export type { Mistake } from '../graphql/policy/mistakes.js';
export type { ExplainOptions } from './explain.js';
export type { Explanation, FieldReport, OperationReport } from './report.js';
export { estimateRedis, type EntryKind, type RedisEstimate } from './redis-size.js';
