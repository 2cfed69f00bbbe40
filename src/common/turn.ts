import { setImmediate } from 'node:timers/promises';

let ending: Promise<void> | undefined;

const forget = () => void (ending = undefined);

/**
 * Resolves once every socket that is ready has been read. All who wait for it then go on together,
 * step by step, and write together. That is much faster than serving them one after another.
 */
export const endOfTurn = (): Promise<void> => (ending ??= setImmediate().then(forget));
