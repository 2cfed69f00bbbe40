import Table from 'cli-table3';
import type { Explanation, FieldReport, OperationReport } from '../../index.js';

const HEAD = ['Field', 'TTL', 'Scope', 'Stale at origin', 'Behind CDN', 'Tags'];

const seconds = (value: number) => `${Number(value.toFixed(3))} s`;

export function formatExplanation(explanation: Explanation, wholeSchema: boolean): string {
  const { cdn, operations, mistakes } = explanation;
  const fields = wholeSchema ? explanation.fields : operations.flatMap((one) => one.fields);
  const tables = wholeSchema ? [tableOf(fields)] : operations.map(formatOperation);
  const notes = [
    '"none" holds once a mutation has answered. A write in plain SQL takes up to 250 ms more to show.',
    cdn
      ? `"Behind CDN" is for ${cdn}, over GET, while its purges succeed.`
      : 'No CDN is configured, so shared caches must revalidate whatever has a tag. Try --cdn.',
    ...fields.flatMap(sourceDownNote),
    ...fields.flatMap(({ caveats }) => caveats),
  ];
  return [
    ...(tables.length > 0 ? tables : ['No operation selects that.']),
    section('Writes that invalidate each tag', invalidationLines(fields)),
    section('Notes', notes),
    mistakes.length > 0 && formatMistakes(explanation),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function formatMistakes({ mistakes, fields }: Explanation): string {
  const lines = mistakes.map(
    ({ coordinate, message, location }) =>
      `${location ? `${location}: ` : ''}${coordinate}: ${message}.`,
  );
  const unseen = new Set(fields.flatMap(({ caveats }) => caveats)).size;
  const count = mistakes.length === 1 ? '1 mistake' : `${mistakes.length || 'No'} mistakes`;
  const doubt =
    unseen > 0 ? ` Not fully seen: ${unseen}, listed in the notes of frescor explain.` : '';
  return [...lines, `${count} in the policy of ${fields.length} fields.${doubt}`].join('\n');
}

function formatOperation({ type, name, maxAge, scope, fields }: OperationReport): string {
  const title = `${type} ${name}`.trim();
  if (type !== 'query') return `${title}: never cached.`;
  const audience = scope === 'PRIVATE' ? 'for each caller apart' : 'for all callers';
  const kept = maxAge > 0 ? `is kept for ${seconds(maxAge)}, ${audience}` : 'is not kept whole';
  return `${title}: the response ${kept}.\n${tableOf(fields)}`;
}

function tableOf(fields: readonly FieldReport[]): string {
  const table = new Table({ head: HEAD, style: { head: [], border: [], compact: true } });
  const paths = new Set(fields.map(({ path }) => path.join('.')));
  const stale = (value: number | null) =>
    value === null ? 'not held' : value ? seconds(value) : 'none';
  for (const { coordinate, path, maxAge, scope, staleness, tags, boundedByTtl } of fields) {
    const isBelowParent = paths.has(path.slice(0, -1).join('.')) && paths.has(path[0] ?? '');
    const place = isBelowParent
      ? '  '.repeat(Math.max(0, path.length - 1)) + path.at(-1)
      : path.join('.');
    const covers = [...tags, ...boundedByTtl.map((name) => `TTL only: ${name}`)];
    table.push([
      path.length > 0 ? place : coordinate,
      maxAge > 0 ? seconds(maxAge) : 'uncached',
      scope.toLowerCase(),
      stale(staleness.origin),
      stale(staleness.cdn),
      covers.join('\n'),
    ]);
  }
  return table.toString();
}

function invalidationLines(fields: readonly FieldReport[]): string[] {
  const tags = [...new Set(fields.flatMap((field) => field.tags))].toSorted();
  const width = Math.max(0, ...tags.map((tag) => tag.length));
  const all = fields.flatMap((field) => field.invalidatedBy);
  return tags.map((tag) => {
    const writes = all
      .filter((write) => write.tag === tag)
      .map(({ by, name, columns, except }) => {
        if (by !== 'table') return name;
        if (columns) return `${name}: insert, delete, update of ${columns.join(', ')}`;
        return `${name}: any write${except ? ` but an update of ${except.join(', ')} alone` : ''}`;
      });
    return `${tag.padEnd(width)}  ${[...new Set(writes)].join('; ') || 'none'}`;
  });
}

function sourceDownNote({ staleness, boundedByTtl }: FieldReport): string[] {
  if (staleness.sourceDown <= staleness.origin) return [];
  const limit = seconds(staleness.sourceDown);
  return [`While its source fails, ${boundedByTtl.join(' or ')} can be ${limit} stale.`];
}

function section(title: string, lines: readonly string[]): string {
  return lines.length > 0 ? [`${title}:`, ...new Set(lines)].join('\n  ') : '';
}
