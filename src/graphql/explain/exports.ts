export type { Mistake } from '../policy/mistakes.js';
