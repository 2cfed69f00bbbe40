/** The first row is the header. */
export type Table = string[][];

export const whole = (value: number) => Math.round(value).toLocaleString('en');

/** Aligned, so that it reads as well in a terminal as on a page. */
export function markdown([header = [], ...rows]: Table) {
  const widths = header.map((_, column) =>
    Math.max(3, ...[header, ...rows].map((row) => row[column]?.length ?? 0)),
  );
  const line = (cells: string[]) =>
    `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`;
  return [header, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}
