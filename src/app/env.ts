import { existsSync, readFileSync } from 'node:fs';
import { parse } from 'dotenv';
import ms from 'ms';
import { z } from 'zod';

export type Env = Readonly<Record<string, string | undefined>>;

/** Adds the variables of ./.env to the environment. Those already set win. */
export function loadEnvFile(): void {
  if (!existsSync('.env')) return;
  const variables = parseEnvFile(readFileSync('.env', 'utf8'));
  for (const [name, value] of Object.entries(variables)) process.env[name] ||= value;
}

/** dotenv skips what it cannot read, which would leave a setting at its default in silence. */
export function parseEnvFile(text: string): Record<string, string> {
  const variables = parse(text);
  const values = Object.values(variables).join('\n');
  if (text.includes('\0') || values.includes('\uFFFD')) {
    throw new Error('.env is not UTF-8 text. Save it as UTF-8.');
  }
  // A quoted value may span lines, and the last of them ends with its quote.
  const valueLines = new Set(values.split('\n').map((line) => line.trim()));
  text.split(/\r\n?|\n/).forEach((line, index) => {
    if (/^\s*(#|$)/.test(line) || valueLines.has(line.replace(/["'`]\s*(#.*)?$/, '').trim()))
      return;
    const problem = problemOf(line);
    if (problem) throw new Error(`Line ${index + 1} of .env ${problem}`);
  });
  return variables;
}

function problemOf(line: string): string | undefined {
  const [name] = Object.keys(parse(line));
  if (!name) return 'is not NAME=value. Mend it, or begin it with #.';
  // dotenv would end the value there, while a shell would not.
  if (!/^[^=]*=\s*[^\s"'`#][^#]*(?<!\s)#/.test(line)) return undefined;
  return `has a # inside ${name}. Put the value in quotes, or a space before the comment.`;
}

/**
 * Reads variables, one schema each, whose error messages say what was expected. A blank variable
 * counts as unset. Throws one line for each bad one: `PORT is "x"; expected a whole number…`.
 */
export function parseEnv<Shape extends z.ZodRawShape>(env: Env, shape: Shape) {
  const values = Object.fromEntries(
    Object.keys(shape).map((name) => [name, env[name]?.trim() || undefined]),
  );
  const result = z.object(shape).safeParse(values);
  if (result.success) return result.data;
  const lines = result.error.issues.map(({ path, message }) => {
    const name = String(path[0]);
    return `${name} is ${describeValue(name, values[name])}; expected ${message}.`;
  });
  throw new Error([...new Set(lines)].join('\n'));
}

function describeValue(name: string, value: string | undefined): string {
  if (value === undefined) return 'not set';
  if (/(TOKEN|SECRET|PASSWORD|KEY)$/.test(name)) return 'set (value hidden)';
  const hidden = value.replace(/^(\w[\w+]*:\/\/)?([^:@]*):.*@/s, '$1$2:***@');
  return JSON.stringify(hidden.replace(/(password=)[^&\s]*/gi, '$1***'));
}

/** A setting read by `parse`, which returns undefined for a value it does not accept. */
export function setting<T>(expected: string, parse: (text: string) => T | undefined) {
  return z.string(expected).transform((text, context) => {
    const value = parse(text);
    if (value !== undefined) return value;
    context.addIssue(expected);
    return z.NEVER;
  });
}

export const flag = z.stringbool('true or false');

export function wholeNumber(min: number, max: number) {
  return setting(`a whole number from ${min} to ${max}`, (text) =>
    /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max ? Number(text) : undefined,
  );
}

/** Milliseconds. A bare number is refused, as it could mean seconds or milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  const milliseconds = /[a-z]$/i.test(text) ? ms(text as ms.StringValue) : Number.NaN;
  return milliseconds >= 0 && milliseconds <= ms('10y') ? milliseconds : undefined;
}

export const duration = setting('a duration with its unit, such as 3s, 5m or 30d', parseDuration);

/** A comma-separated setting. */
export function listOf<T>(expected: string, parseItem: (text: string) => T | undefined) {
  return setting(expected, (text) => {
    const texts = text.split(',').map((item) => item.trim());
    const items = texts.filter(Boolean).map(parseItem);
    return items.every((item) => item !== undefined) ? items : undefined;
  });
}
