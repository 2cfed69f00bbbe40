import { BLOG_ROWS } from './groups/blog.js';
import { COLD_ROWS } from './groups/cold.js';
import { DISTANCE_ROWS } from './groups/distance.js';
import { HOST_ROWS } from './groups/hosts.js';
import { MEMORY_ROWS } from './groups/memory.js';
import { MIX_ROWS } from './groups/mixes.js';
import { WARM_ROWS } from './groups/warm.js';
import type { Figure } from './results.js';
import type { Row } from './stage.js';

/** Rows that share their servers, and one table of the page. */
export interface Group {
  rows: Record<string, Row>;
  columns: Figure[];
}

/** In the order of a run. Those that compare the servers' answers come before any write. */
export const GROUPS = {
  warm: { rows: WARM_ROWS, columns: ['perSecond', 'p50Ms', 'p99Ms', 'busy'] },
  hosts: { rows: HOST_ROWS, columns: ['perSecond', 'p50Ms', 'p99Ms', 'busy'] },
  blog: { rows: BLOG_ROWS, columns: ['perSecond', 'p50Ms', 'busy', 'sqlPerRequest', 'stale'] },
  distance: {
    rows: DISTANCE_ROWS,
    columns: ['p50Ms', 'p99Ms', 'commandsPerHit', 'idleCommands', 'idleStatements'],
  },
  cold: { rows: COLD_ROWS, columns: ['perSecond', 'p99Ms', 'busy', 'sqlPerRequest'] },
  mixes: {
    rows: MIX_ROWS,
    columns: ['perSecond', 'p99Ms', 'busy', 'hitRatio', 'openingSql', 'sqlPerRequest', 'stale'],
  },
  memory: { rows: MEMORY_ROWS, columns: ['p99Ms', 'slowestHitMs', 'residentMb'] },
} satisfies Record<string, Group>;

export type GroupName = keyof typeof GROUPS;

export const GROUP_NAMES = Object.keys(GROUPS) as GroupName[];

export const ROWS: Record<string, Row> = Object.fromEntries(
  Object.values<Group>(GROUPS).flatMap(({ rows }) => Object.entries(rows)),
);
