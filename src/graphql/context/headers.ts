/** A request's headers, with names in lower case, as Node, Apollo or `fetch` holds them. */
export type RequestHeaders =
  | Iterable<readonly [string, unknown]>
  | Readonly<Record<string, unknown>>;

/** Headers that may name a caller, such as `authorization`, `cookie` and `x-api-key`. */
const CREDENTIAL = /auth|cookie|key|token|secret|session|identity|user(?!-agent)/;

/** Headers that say how a request travelled, or which one it is. Many are new for each request. */
const INCIDENTAL = new RegExp(
  [
    '^(content-length|connection|keep-alive|via|date|priority|if-none-match|baggage|newrelic|cf-ray)$',
    '^x-(b3|datadog|envoy|amz-cf|azure-ref|arr-log|vercel-id|varnish|timer)',
    'trace|(request|correlation)-?id|request-start',
  ].join('|'),
);

function textOf(headers: RequestHeaders, counts: (name: string) => boolean): string {
  let text = '';
  for (const [name, value] of Symbol.iterator in headers ? headers : Object.entries(headers)) {
    if (counts(name)) text += `${name}: ${String(value)}\n`;
  }
  return text;
}

/** Empty for a request that names nobody. */
export const credentialsOf = (headers: RequestHeaders): string =>
  textOf(headers, (name) => CREDENTIAL.test(name));

/** All the headers that could change a request's answer. */
export const significantHeadersOf = (headers: RequestHeaders): string =>
  textOf(headers, (name) => !INCIDENTAL.test(name));
