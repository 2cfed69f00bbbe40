import { expiryOf } from '../engine/entry.js';
import type { Operation } from '../graphql/operation.js';
import type { Privacy } from './privacy.js';

const MAX_READS = 1000;

/** What one request read, from where, and why. It names entries and never shows their values. */
export function traceOf(request: Operation, privacy: Privacy, now: number) {
  const { reads } = request.readSet;
  const seen = new Set<string>();
  const distinct = reads.filter(({ entry, policy }) => {
    const name = `${policy.label} ${entry.loadedAt} ${entry.key}`;
    return !seen.has(name) && seen.add(name);
  });
  const listed = distinct.slice(0, MAX_READS);
  for (const read of listed) privacy.learn(read);
  return {
    outcome: request.outcome,
    scope: request.use.private || request.fields.usedDefault ? 'PRIVATE' : 'PUBLIC',
    reads: listed.map((read) => ({
      field: read.policy.label,
      key: privacy.key(read),
      tier: read.tier,
      missed: read.cause ?? null,
      ageMs: Math.round(now - read.entry.loadedAt),
      expiresInMs: Math.max(0, Math.round(expiryOf(read.entry, read.policy) - now)),
      loadMs: read.entry.loadMs,
      tags: read.entry.tags.map((tag) => privacy.tag(tag)),
    })),
    omitted: distinct.length - listed.length,
  };
}
