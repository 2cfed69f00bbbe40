import Table from 'cli-table3';
import type { Explanation, FieldReport, OperationReport } from '../../index.js';

/** The whole schema, each operation as a tree, or one field across operations. */
export type View = 'schema' | 'operations' | 'field';

const HEAD = ['TTL', 'Scope', 'Stale at\norigin', 'Behind\na CDN', 'If no tag\nfires', 'Tags'];
const TAGS_WIDTH = 34;
const BORDERS =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle';

const POOL_NOTE =
  'What is read through cache.pool is never stale, even where this says "TTL only". `frescor statements` shows what it depends on.';

const seconds = (value: number) => `${Number(value.toFixed(3))} s`;

/** A long bound is rounded up to whole seconds. */
function stale(value: number | null): string {
  if (value === null) return 'not held';
  return value > 0 ? seconds(value > 10 ? Math.ceil(value) : value) : 'none';
}

export function formatExplanation(explanation: Explanation, view: View): string {
  const { cdn, operations, mistakes, unseen } = explanation;
  const fields = view === 'schema' ? explanation.fields : operations.flatMap((one) => one.fields);
  if (view !== 'schema' && operations.length === 0) return 'No operation selects any such field.';
  const tables = {
    schema: () => [tableOf(rowsOf(fields, ({ coordinate }) => coordinate))],
    operations: () => operations.map(formatOperation),
    field: () => [tableOf(operations.flatMap(rowsOfPlaces))],
  }[view]();

  const shown = new Set(fields.map(({ coordinate }) => coordinate));
  const notes = [
    '"none" counts from a mutation\'s answer. A write in plain SQL shows within 250 ms.',
    cdn
      ? `"Behind a CDN" is for ${cdn}, over GET, while its purges succeed.`
      : 'No CDN is set, so shared caches must revalidate whatever has a tag. Try --cdn.',
    ...(explanation.hasPool ? [POOL_NOTE] : []),
    ...fields.flatMap(sourceDownNote),
    ...unseen.filter(({ coordinate }) => shown.has(coordinate)).map(unseenNote),
  ];
  return [
    ...tables,
    section('Writes that fire each tag', invalidationLines(fields)),
    fields.length > 0 && section('Notes', notes),
    section('Mistakes', mistakes.map(mistakeLine)),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function formatMistakes({ mistakes, fields, unseen }: Explanation): string {
  const count = mistakes.length === 1 ? '1 mistake' : `${mistakes.length || 'No'} mistakes`;
  const total = `${count} in the policy of ${fields.length} fields.`;
  return [...mistakes.map(mistakeLine), ...unseen.map(unseenNote), total].join('\n');
}

const mistakeLine = ({ coordinate, message, location }: Explanation['mistakes'][number]) =>
  `${location ? `${location}: ` : ''}${coordinate}: ${message}.`;

const unseenNote = ({ coordinate, reason }: Explanation['unseen'][number]) =>
  `${coordinate} was only partly followed: ${reason}.`;

function formatOperation({ type, name, maxAge, scope, fields }: OperationReport): string {
  const title = `${type} ${name}`.trim();
  if (fields.length === 0) return `${title}: never cached.`;
  const audience = scope === 'PRIVATE' ? 'for each caller apart' : 'for all callers';
  const kept = maxAge > 0 ? `is kept for ${seconds(maxAge)}, ${audience}` : 'is not kept whole';
  const rows = rowsOf(fields, (one) => '  '.repeat(one.path.length - 1) + lastStepOf(one, fields));
  return `${title}: the response ${kept}.\n\n${tableOf(rows)}`;
}

function rowsOfPlaces({ name, fields }: OperationReport): string[][] {
  return rowsOf(fields, (field) => {
    const place = [...field.path.slice(0, -1), lastStepOf(field, fields)].join('.');
    return name ? `${name}: ${place}` : place;
  });
}

/** Under an interface or a union, one name stands for a field of each type. */
function lastStepOf({ path, coordinate }: FieldReport, all: readonly FieldReport[]): string {
  const isShared = all.some(
    (other) => other.coordinate !== coordinate && other.path.join() === path.join(),
  );
  return `${path.at(-1)}${isShared ? ` (${coordinate.split('.')[0]})` : ''}`;
}

function coverOf({ tags, boundedByTtl }: FieldReport): string {
  const lines: string[] = [];
  for (const tag of tags) {
    const joined = `${lines.at(-1)} ${tag}`;
    if (lines.length > 0 && joined.length <= TAGS_WIDTH) lines[lines.length - 1] = joined;
    else lines.push(tag);
  }
  return [...boundedByTtl.map((name) => `TTL only: ${name}`), ...lines].join('\n');
}

function rowsOf(fields: readonly FieldReport[], labelOf: (field: FieldReport) => string) {
  const covers = fields.map(coverOf);
  return fields.map((field, index) => {
    const { maxAge, scope, staleness } = field;
    const cover = covers[index] ?? '';
    return [
      labelOf(field),
      maxAge > 0 ? seconds(maxAge) : '-',
      scope.toLowerCase(),
      ...[staleness.origin, staleness.cdn, staleness.unreported].map(stale),
      cover && cover === covers[index - 1] ? '(as above)' : cover,
    ];
  });
}

function tableOf(rows: string[][]): string {
  const table = new Table({
    head: ['Field', ...HEAD],
    colAligns: ['left', 'right', 'left', 'right', 'right', 'right'],
    chars: Object.fromEntries(BORDERS.split(' ').map((name) => [name, ''])),
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 2 },
  });
  table.push(...rows);
  return table.toString().replace(/ +$/gm, '');
}

function invalidationLines(fields: readonly FieldReport[]): string[] {
  const writes = fields.flatMap((field) => field.invalidatedBy);
  const width = Math.max(0, ...writes.map(({ tag }) => tag.length));
  const lines = writes.map(({ tag, by, name, columns, except }) => {
    const start = tag.padEnd(width + 2);
    if (by !== 'table') return start + name;
    if (columns) return `${start}${name}: insert, delete, update of ${columns.join(', ')}`;
    return `${start}${name}: any write${except ? `, except to ${except.join(', ')}` : ''}`;
  });
  return lines.toSorted();
}

function sourceDownNote({ staleness, boundedByTtl }: FieldReport): string[] {
  if (staleness.sourceDown <= staleness.origin) return [];
  const limit = seconds(staleness.sourceDown);
  return [`While its source fails, ${boundedByTtl.join(' or ')} can be ${limit} stale.`];
}

function section(title: string, lines: readonly string[]): string {
  return lines.length > 0 ? [`${title}:`, ...new Set(lines)].join('\n  ') : '';
}
