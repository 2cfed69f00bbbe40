export type { OperatorOptions } from './observer.js';
