import { z } from 'zod';
import { refusal } from './errors.js';

const MAX_BIGINT = 2n ** 63n - 1n;

/** Makes a reader of a field's arguments, which refuses bad ones and names the first at fault. */
export function argumentsOf<Shape extends z.ZodRawShape>(shape: Shape) {
  const schema = z.object(shape);
  return (args: unknown) => {
    const { data, error } = schema.safeParse(args);
    if (data) return data;
    const [issue] = error?.issues ?? [];
    const field = issue?.path.findLast((part) => typeof part === 'string') ?? 'input';
    // GraphQL has checked the types, so only an explicit null can be of the wrong one.
    const problem = issue?.code === 'invalid_type' ? 'must not be null' : issue?.message;
    throw refusal('BAD_USER_INPUT', `${field} ${problem}.`, { field });
  };
}

/** Text that Postgres can store, kept exactly as sent. */
export function verbatim(min: number, max: number) {
  const hasLength = (value: string) => {
    // Counting code points is slow, so what is surely too long is not counted.
    const length = value.length > 2 * max ? Infinity : Array.from(value).length;
    return length >= min && length <= max;
  };
  return z
    .string()
    .refine(hasLength, `must have ${min > 0 ? `${min} to` : 'at most'} ${max} characters`)
    .refine((value) => !value.includes('\0'), 'must not contain a NUL character')
    .refine((value) => value.isWellFormed(), 'must not contain half of a surrogate pair');
}

export function text(min: number, max: number) {
  return z.string().trim().pipe(verbatim(min, max));
}

export function between(min: number, max: number) {
  const message = `must be from ${min} to ${max}`;
  return z.number().min(min, message).max(max, message);
}

export const notNegative = z.number().min(0, 'must be 0 or more');

/** One spelling for each id, since ids become cache keys. One too large to exist becomes 0. */
export const id = z
  .string()
  .trim()
  .regex(/^\d{1,40}$/, 'must be an id, which is made of digits')
  .transform((digits) => {
    if (digits.length < 19 && !digits.startsWith('0')) return digits;
    return BigInt(digits) > MAX_BIGINT ? '0' : BigInt(digits).toString();
  });

export const readId = argumentsOf({ id });

const NOT_AN_INSTANT =
  'must be a real date and time with its offset, as in 2030-05-01T20:00:00-03:00';

export const instant = z
  .string()
  .trim()
  .toUpperCase()
  .pipe(
    z.union(
      [undefined, z.TimePrecision.Minute].map((precision) =>
        z.iso.datetime({ offset: true, precision, error: NOT_AN_INSTANT }),
      ),
      NOT_AN_INSTANT,
    ),
  )
  .transform((iso) => new Date(iso))
  .refine(
    (date) => date.getUTCFullYear() >= 1970 && date.getUTCFullYear() <= 9999,
    'must be in the years 1970 to 9999',
  );
