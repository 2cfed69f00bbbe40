import { existsSync, readFileSync } from 'node:fs';
import { parseEnv as parseEnvFile } from 'node:util';
import ms from 'ms';
import { z } from 'zod';

export type Env = Readonly<Record<string, string | undefined>>;

/** Adds the variables of ./.env to the environment. Those already set win. */
export function loadEnvFile(): void {
  if (!existsSync('.env')) return;
  // Unlike process.loadEnvFile, this keeps a byte order mark out of the first name.
  const text = new TextDecoder().decode(readFileSync('.env'));
  if (text.includes('\0')) throw new Error('.env is not UTF-8 text. Save it as UTF-8.');
  for (const [name, value] of Object.entries(parseEnvFile(text))) process.env[name] ||= value;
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
