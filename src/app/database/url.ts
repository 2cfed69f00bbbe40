import type pg from 'pg';

// A Unix socket's URL has no host, which `URL` refuses, so only the query is parsed.
function split(url: string): [base: string, query: URLSearchParams] {
  const start = url.includes('?') ? url.indexOf('?') : url.length;
  return [url.slice(0, start), new URLSearchParams(url.slice(start))];
}

/** The schema that Prisma's `?schema=` names. */
export const schemaOf = (url: string): string | undefined =>
  split(url)[1].get('schema') || undefined;

/**
 * Reads a URL as psql and Prisma's CLI do: `sslmode=require` encrypts, and checks the certificate
 * only with `sslrootcert` or Prisma's `sslaccept=strict`.
 */
export function connectionOf(url: string): pg.ClientConfig {
  const [base, query] = split(url);
  if (query.get('sslaccept') === 'strict' && query.get('sslmode') !== 'disable') {
    query.set('sslmode', 'verify-full');
  }
  if (query.get('sslrootcert') === 'system') {
    query.delete('sslrootcert');
    query.set('sslmode', 'verify-full');
  }
  if (/^(prefer|require|verify-full)$/.test(query.get('sslmode') ?? '')) {
    query.set('uselibpqcompat', 'true');
  }
  return { connectionString: query.size > 0 ? `${base}?${query.toString()}` : base };
}

/** Why a connection or a statement failed, with what to change if that is the URL. */
export function reasonOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return error.errors.map(reasonOf).join(', ');
  const reason = (error instanceof Error ? error.message : String(error)).replace(/\.$/, '');
  if (/certificate/i.test(reason)) {
    return `${reason}. Name the server's CA with sslrootcert=<file>, or use sslmode=require to encrypt without checking it`;
  }
  if (/does not support SSL/.test(reason)) return `${reason}. Use sslmode=disable`;
  if (/no encryption|SSL off/.test(reason)) return `${reason}. Try sslmode=require`;
  return reason;
}
