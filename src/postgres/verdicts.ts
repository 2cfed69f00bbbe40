// Decides, from what is installed, whether every change to a table will be seen.
import { tableTag } from '../common/tags.js';
import type { Installation, OutboxFault, Spelling } from './catalog-queries.js';
import {
  followTag,
  watchedColumns,
  type FollowedTable,
  type FollowedTag,
  type TableDeclaration,
} from './follow-table.js';
import type { KeyType } from './key-tags.js';

export interface Verdict {
  readonly table: string;
  /**
   * - `coarse`: a write may invalidate the whole table, which is slow but right.
   * - `suspended`: a write may go unseen.
   * - `unmigrated`: the same, because a migration was never run.
   */
  readonly state: 'followed' | 'coarse' | 'suspended' | 'unmigrated';
  /** What is wrong, and what mends it. */
  readonly problem?: string;
}

export const OUTBOX_PROBLEMS: Record<OutboxFault, string> = {
  missing:
    'The tables in the schema frescor_cache do not exist. Run `frescor follow --apply`, or outboxSql in a migration.',
  denied:
    "This role cannot use the outbox. Grant it USAGE on the schema frescor_cache, and SELECT, INSERT, UPDATE and DELETE on that schema's tables, with no row-level security.",
  altered:
    'frescor_cache.outbox was altered, or the owner of the triggers cannot write it. Undo that, or drop the table and install it again.',
};

const FIXES = {
  tags: "Run the table's followTable(...).sql in a migration.",
  keys: 'Run `frescor follow` again.',
};

/** Judges a declaration. `oid` is the table that its name leads to now. */
export function judgeDeclared(
  declared: FollowedTable,
  oid: number | null,
  installations: readonly Installation[],
): Verdict {
  const { table } = declared;
  const candidates = installations.filter(
    ({ kind, declaration }) => kind === 'tags' && tableTag(declaration.table) === declared.ownTag,
  );
  const installed = candidates.find((candidate) => oid !== null && candidate.oid === oid);
  if (!installed) {
    const state = candidates.length > 0 ? 'suspended' : 'unmigrated';
    const problem = oid ? `Its triggers are missing or off. ${FIXES.tags}` : 'It does not exist.';
    return { table, state, problem };
  }
  const { declaration } = installed;
  const missed = declared.tags.find((tag) => !isEmitted(tag, declared.ignore, declaration));
  if (missed) {
    const problem = `Its triggers do not emit "${missed.template.source}" as declared. ${FIXES.tags}`;
    return { table, state: 'unmigrated', problem };
  }
  const misspelt = declared.tags
    .flatMap(({ template }) => template.names)
    .find((column) => hasColumn(installed, column) && !spellingOf(installed, column));
  if (misspelt) {
    const problem = `The column "${misspelt}", which a tag holds, has changed its type. ${FIXES.tags}`;
    return { table, state: 'suspended', problem };
  }
  const used = declaration.tags.map(followTag).flatMap(watchedColumns);
  return judgeTriggers(table, installed, [...used, ...declaration.ignore]);
}

export function judgeKeyed(installed: Installation): Verdict {
  const { table, spellings } = installed.declaration;
  return judgeTriggers(table, installed, Object.keys(spellings));
}

/** The key columns whose values the triggers still spell as a reader would. */
export function keysOf(installed: Installation): Map<string, KeyType> {
  const keys = new Map<string, KeyType>();
  for (const column of Object.keys(installed.declaration.spellings)) {
    const spelling = spellingOf(installed, column);
    if (spelling && spelling !== 'citext') keys.set(column, spelling);
  }
  return keys;
}

function judgeTriggers(table: string, installed: Installation, used: string[]): Verdict {
  const fix = FIXES[installed.kind];
  if (installed.unguarded) {
    const problem = `The triggers of ${installed.unguarded} are missing or off. ${fix}`;
    return { table, state: 'suspended', problem };
  }
  const gone = used.find((column) => !hasColumn(installed, column));
  if (gone === undefined) return { table, state: 'followed' };
  return { table, state: 'coarse', problem: `Its column "${gone}" is gone. ${fix}` };
}

const hasColumn = ({ columns }: Installation, column: string) =>
  Object.hasOwn(columns ?? {}, column);

/** A trigger spells booleans and dates by code of their own, and all other types alike. */
function spellingOf({ columns, declaration }: Installation, column: string): Spelling | undefined {
  const [before, now] = [declaration.spellings[column], columns?.[column] ?? undefined];
  const fits = before === now || (before !== 'boolean' && now !== 'boolean' && now !== 'date');
  return fits ? now : undefined;
}

/** The triggers may emit more than is needed: during a deploy, they are ahead of old replicas. */
function isEmitted(
  needed: FollowedTag,
  ignore: readonly string[],
  installed: Required<TableDeclaration>,
): boolean {
  return installed.tags.map(followTag).some((tag) => {
    if (tag.template.source !== needed.template.source) return false;
    const isWatched = (column: string) =>
      tag.columns ? watchedColumns(tag).includes(column) : !installed.ignore.includes(column);
    if (needed.columns) return watchedColumns(needed).every(isWatched);
    return !tag.columns && installed.ignore.every((column) => ignore.includes(column));
  });
}
