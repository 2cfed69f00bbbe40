import { parseTagTemplate, tableTag, type TagTemplate } from '../tags.js';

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
  /** Creates or replaces the triggers. */
  readonly sql: string;
  readonly dropSql: string;
}

/** A statement that yields more tags than this emits the table's tag instead. */
const BULK_TAGS = 1000;

const TRANSITION_TABLES = {
  insert: 'REFERENCING NEW TABLE AS new_rows ',
  update: 'REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows ',
  delete: 'REFERENCING OLD TABLE AS old_rows ',
  truncate: '',
};

const quoteName = (name: string) => `"${name.replaceAll('"', '""')}"`;
const quoteText = (text: string) => `'${text.replaceAll("'", "''")}'`;

/** Declares which tags a change to a table's rows invalidates. */
export function followTable({ table, tags, ignore = [] }: TableDeclaration): FollowedTable {
  if (tags.length === 0) throw new TypeError(`Expected at least one tag for table "${table}".`);
  const followed = tags.map((tag): FollowedTag =>
    typeof tag === 'string'
      ? { template: parseTagTemplate(tag) }
      : { template: parseTagTemplate(tag.tag), columns: tag.columns },
  );
  const target = table.split('.').map(quoteName).join('.');
  const routine = quoteName(`frescor_follow_${table}`);
  const columns = new Set([...followed.flatMap(watchedColumns), ...ignore]);

  const triggers = Object.entries(TRANSITION_TABLES).map(
    ([event, referencing]) =>
      `CREATE OR REPLACE TRIGGER frescor_${event} AFTER ${event.toUpperCase()} ON ${target}
  ${referencing}FOR EACH STATEMENT EXECUTE FUNCTION ${routine}();
ALTER TABLE ${target} ENABLE ALWAYS TRIGGER frescor_${event};`,
  );
  const sql = `-- A misspelt column fails here, and not at the first write.
DO $frescor$ BEGIN PERFORM ${[...columns].map(quoteName).join(', ') || '1'} FROM ${target} LIMIT 0; END $frescor$;
CREATE OR REPLACE FUNCTION ${routine}() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $frescor$
DECLARE
  frescor_tags text[];
BEGIN
  IF TG_OP = 'INSERT' THEN
    frescor_tags := ${tagsOfRows(followed, 'new_rows')};
  ELSIF TG_OP = 'DELETE' THEN
    frescor_tags := ${tagsOfRows(followed, 'old_rows')};
  ELSIF TG_OP = 'UPDATE' THEN
    frescor_tags := ${tagsOfUpdate(followed, ignore)};
  END IF;
  IF TG_OP = 'TRUNCATE' OR cardinality(frescor_tags) > ${BULK_TAGS} THEN
    frescor_tags := ARRAY[${quoteText(tableTag(table))}];
  END IF;
  IF cardinality(frescor_tags) > 0 THEN
    INSERT INTO frescor_outbox (tags) VALUES (frescor_tags);
  END IF;
  RETURN NULL;
END $frescor$;
${triggers.join('\n')}
`;
  const dropSql = `DROP FUNCTION IF EXISTS ${routine}() CASCADE;\n`;
  return { table, tags: followed, ignore, sql, dropSql };
}

function watchedColumns({ template, columns = [] }: FollowedTag): string[] {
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
