import { randomBytes } from 'node:crypto';

const processPart = randomBytes(6).toString('base64url');
let count = 0;

/** A short string that no process has made before. It is unique, not secret. */
export const nonce = (): string => processPart + (count++).toString(36);
