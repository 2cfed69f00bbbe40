import ms from 'ms';
import type { Report } from '../../index.js';

/** Rounds down, so that 100% means all. */
export const percent = (share: number) => `${(Math.floor(share * 1000 + 1e-6) / 10).toFixed(1)}%`;

export const count = (value: number) => value.toLocaleString('en-US');

/** Says whose traffic a report counts, and over what time. */
export function trafficOf({ scope, replicas, watchedSeconds }: Report): string {
  const whose =
    scope === 'all' ? `all replicas (${replicas.length})` : `one replica (${replicas[0]?.name})`;
  return `Traffic of ${whose}, over ${ms(Math.round(watchedSeconds * 1000), { long: true })}.`;
}
