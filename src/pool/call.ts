import type { CustomTypesConfig, QueryResult, Submittable } from 'pg';

export type Result = QueryResult;
type Callback = (error: unknown, result?: Result) => void;

/** The arguments of pg's `query`, in whichever of its forms they came. */
export interface Call {
  readonly text?: string;
  readonly values?: readonly unknown[];
  readonly name?: string;
  readonly rowMode?: string;
  readonly types?: CustomTypesConfig;
  readonly binary?: boolean;
  readonly rows?: number;
  readonly portal?: string;
}

/** Type parsers that leave every value as Postgres sent it. */
export const AS_TEXT = { getTypeParser: () => (text: string) => text } as CustomTypesConfig;

/** A cursor or a stream, which talks to the connection by itself. */
export const isSubmittable = (config: unknown): config is Submittable =>
  typeof (config as Partial<Submittable> | undefined)?.submit === 'function';

export const isCall = (config: unknown): config is string | Call =>
  typeof config === 'string' || (typeof config === 'object' && !!config && !isSubmittable(config));

/** Runs a call, and answers as pg does: by the callback if there is one, or else by a promise. */
export function answer(
  [config, second, third]: readonly [string | Call, unknown?, unknown?],
  run: (call: Call) => Promise<Result>,
): Promise<Result> | undefined {
  const given: Call & { callback?: unknown } =
    typeof config === 'string' ? { text: config } : config;
  const callback = [third, second, given.callback].find((one) => typeof one === 'function');
  const values = second && typeof second !== 'function' ? (second as unknown[]) : given.values;
  // Some templates give their text by a getter, which spreading would lose.
  const call = { ...given, text: given.text, values, callback: undefined };
  const result = run(call);
  if (!callback) return result;
  // What the callback throws is an uncaught exception, as it is under pg.
  result.then(
    (value) => queueMicrotask(() => (callback as Callback)(null, value)),
    (error: unknown) => queueMicrotask(() => (callback as Callback)(error)),
  );
  return undefined;
}
