import { digest } from '../common/keys.js';
import { matcherOf, parseTagTemplate, tableTag, type TagTemplate } from '../common/tags.js';

export interface TableDeclaration {
  /** The table's name, with its schema in front if need be. */
  table: string;
  /** With `columns`, an update emits the tag only if one of them, or one in the tag, changed. */
  tags: readonly (string | { tag: string; columns: readonly string[] })[];
  /** Columns whose changes emit nothing, such as counters. */
  ignore?: readonly string[];
}

export interface FollowedTag {
  readonly template: TagTemplate;
  readonly columns?: readonly string[];
}

export interface FollowedTable {
  readonly table: string;
  readonly tags: readonly FollowedTag[];
  readonly ignore: readonly string[];
  /** Emitted by a bulk change, and carried by whatever carries one of the table's other tags. */
  readonly ownTag: string;
  readonly mayEmit: (tag: string) => boolean;
  /** Creates or replaces the triggers. */
  readonly sql: string;
  readonly dropSql: string;
}

/** A statement that yields more tags than this emits the table's tag instead. */
const BULK_TAGS = 1000;
/** Postgres cuts longer names short, which could give two tables one function. */
const MAX_NAME_BYTES = 63;

export const TRANSITION_TABLES = {
  insert: 'REFERENCING NEW TABLE AS new_rows',
  update: 'REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows',
  delete: 'REFERENCING OLD TABLE AS old_rows',
  truncate: '',
};

const quoteName = (name: string) => `"${name.replaceAll('"', '""')}"`;
const quoteText = (text: string) => `'${text.replaceAll("'", "''")}'`;
export const quoteTable = (table: string): string => table.split('.').map(quoteName).join('.');

/** A query for a table and its partitions. A write fires the triggers of the one that it names. */
export const familyOf = (table: string): string => `WITH RECURSIVE family (member) AS (
      SELECT ${table} UNION SELECT inhrelid::regclass FROM pg_inherits JOIN family ON inhparent = member
    ) SELECT member FROM family`;

/** Declares which tags a change to a table's rows invalidates. */
export function followTable({ table, tags, ignore = [] }: TableDeclaration): FollowedTable {
  if (tags.length === 0) throw new TypeError(`Expected at least one tag for table "${table}".`);
  const followed = tags.map(followTag);
  const ownTag = tableTag(table);
  const name = `frescor_follow_${table}`;
  const fits = Buffer.byteLength(name) <= MAX_NAME_BYTES;
  const routine = `${quoteName(fits ? name : `frescor_follow_${digest(table)}`)}()`;
  const columns = new Set([...followed.flatMap(watchedColumns), ...ignore]);
  const selected = [...columns].map((column) => `r.${quoteName(column)}`).join(', ') || '1';

  const sql = `DO $frescor$ BEGIN
  -- A misspelt column fails here, and not at the first write.
  PERFORM ${selected} FROM ${quoteTable(table)} r LIMIT 0;
END $frescor$;
CREATE OR REPLACE FUNCTION ${routine} RETURNS trigger
LANGUAGE plpgsql SET jit = off SET datestyle = ISO SET extra_float_digits = 1 AS $frescor$
-- Follows ${JSON.stringify({ tags, ignore })}
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ${tagsOfRows(followed, 'new_rows')};
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ${tagsOfRows(followed, 'old_rows')};
  ELSIF TG_OP = 'UPDATE' THEN
    BEGIN
      frescor_tags := ${tagsOfUpdate(followed, ignore)};
    -- A json column can hold what jsonb cannot, and that must not fail the write.
    EXCEPTION WHEN data_exception THEN
      frescor_tags := ARRAY[${quoteText(ownTag)}];
    END;
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > ${BULK_TAGS} THEN
    frescor_tags := ARRAY[${quoteText(ownTag)}];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
${attach(routine, table)}
`;
  const dropSql = `DROP FUNCTION IF EXISTS ${routine} CASCADE;\n`;
  const matchers = followed.map(({ template }) => matcherOf(template));
  const mayEmit = (tag: string) => matchers.some((matches) => matches(tag));
  return { table, tags: followed, ignore, ownTag, mayEmit, sql, dropSql };
}

export function followTag(tag: TableDeclaration['tags'][number]): FollowedTag {
  return typeof tag === 'string'
    ? { template: parseTagTemplate(tag) }
    : { template: parseTagTemplate(tag.tag), columns: tag.columns };
}

function attach(routine: string, table: string): string {
  const triggers = Object.entries(TRANSITION_TABLES).map(
    ([event, referencing]) =>
      `EXECUTE format('CREATE OR REPLACE TRIGGER frescor_${event} AFTER ${event.toUpperCase()} ON %s
      ${referencing} FOR EACH STATEMENT EXECUTE FUNCTION %s', part, follow);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER frescor_${event}', part);`,
  );
  return `DO $frescor$
DECLARE
  followed regclass := ${quoteText(quoteTable(table))};
  follow regprocedure := ${quoteText(routine)};
  part regclass;
BEGIN
  IF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = followed) THEN
    RAISE 'Follow the parent of %, or writes through the parent would go unseen.', followed;
  END IF;
  -- Each writer has a search path of its own, which may not lead to the outbox.
  EXECUTE format('ALTER FUNCTION %s SET search_path = %s', follow,
    (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'frescor_outbox'::regclass));
  FOR part IN ${familyOf('followed')} LOOP
    ${triggers.join('\n    ')}
  END LOOP;
END $frescor$;`;
}

export function watchedColumns({ template, columns = [] }: FollowedTag): string[] {
  return [...template.names, ...columns];
}

function tagExpression({ literals, names }: TagTemplate, row: string): string {
  const parts = literals.flatMap((literal, index) => {
    const name = names[index];
    return [
      ...(literal ? [quoteText(literal)] : []),
      ...(name ? [`${row}.${quoteName(name)}::text`] : []),
    ];
  });
  return `concat(${parts.join(', ')})`;
}

function tagsOfRows(tags: readonly FollowedTag[], rows: string): string {
  const values = tags.map(({ template }) => `(${tagExpression(template, 'r')})`);
  return `ARRAY(
      SELECT DISTINCT v.tag FROM ${rows} r, LATERAL (VALUES
        ${values.join(',\n        ')}
      ) v (tag) LIMIT ${BULK_TAGS + 1})`;
}

function tagsOfUpdate(tags: readonly FollowedTag[], ignore: readonly string[]): string {
  const ignored = `ARRAY[${['frescor_row', ...ignore].map(quoteText).join(', ')}]`;
  const watched = (tag: FollowedTag, row: string) =>
    tag.columns
      ? `ROW(${watchedColumns(tag)
          .map((column) => `${row}.${quoteName(column)}`)
          .join(', ')})::text`
      : `(to_jsonb(${row}.*) - ${ignored})::text`;
  const values = tags.map(
    (tag) =>
      `(ARRAY[${tagExpression(tag.template, 'o')}, ${tagExpression(tag.template, 'n')}],
          ${watched(tag, 'o')} IS DISTINCT FROM ${watched(tag, 'n')})`,
  );
  // Old and new rows pair up by position. A full join is never planned as a nested loop, which
  // would be quadratic when a plan made for one row meets a bulk update.
  return `ARRAY(
      SELECT DISTINCT unnest(v.tags)
      FROM (SELECT row_number() OVER () AS frescor_row, * FROM old_rows) o
      FULL JOIN (SELECT row_number() OVER () AS frescor_row, * FROM new_rows) n USING (frescor_row),
      LATERAL (VALUES
        ${values.join(',\n        ')}
      ) v (tags, changed) WHERE v.changed LIMIT ${BULK_TAGS + 1})`;
}
