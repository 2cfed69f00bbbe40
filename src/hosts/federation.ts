import type { Validity } from '../graphql/validity.js';
import type { HostParts } from './host.js';

/** A router sends this to learn the time of each resolver, which a kept response does not have. */
export const TRACE_HEADER = 'apollo-federation-include-trace';

/**
 * A subgraph's Cache-Control, from which its router works out the whole response's. It gives what
 * is left of the lifetime. Undefined where the usual header will do.
 */
export function cacheControlForRouter(
  { operations, clock }: Pick<HostParts, 'operations' | 'clock'>,
  validity: Validity | undefined,
  method: string | undefined,
): string | undefined {
  if (!validity || method !== 'POST' || !operations.plan?.isSubgraph) return undefined;
  const seconds = Math.floor((validity.expiresAt - clock.now()) / 1000);
  // A router does not know what the response varies by.
  const scope = validity.private || operations.roles.vary.length > 0 ? 'private' : 'public';
  // In the other order, Apollo would take the header for its own, and replace it.
  return seconds > 0 ? `${scope}, max-age=${seconds}` : undefined;
}
