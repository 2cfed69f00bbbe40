import { IncomingMessage, ServerResponse } from 'node:http';

/** Where servers and frameworks keep the request that their own objects wrap. */
export const WRAPPED = ['req', 'request', 'raw'];

export const isObject = (value: unknown): value is object =>
  (typeof value === 'object' && value !== null) || typeof value === 'function';

function isHttp(value: unknown): boolean {
  if (value instanceof IncomingMessage || value instanceof ServerResponse) return true;
  return isObject(value) && 'headers' in value && 'method' in value && 'url' in value;
}

/**
 * Whether something that was declared a service in fact knows the caller: it is the request or its
 * response, or it holds one of them, or it holds the caller.
 */
export function knowsCaller(service: object, callers: readonly unknown[]): boolean {
  if (isHttp(service) || callers.includes(service)) return true;
  // Descriptors are read, and not values, so that no getter of a client is run.
  const valueOf = (name: string) => Object.getOwnPropertyDescriptor(service, name)?.value;
  if (WRAPPED.some((name) => isHttp(valueOf(name)))) return true;
  const held = callers.filter(isObject);
  return held.length > 0 && Object.keys(service).some((name) => held.includes(valueOf(name)));
}
