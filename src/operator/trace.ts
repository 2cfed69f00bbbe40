import { expiryOf } from '../engine/entry.js';
import type { Operation } from '../graphql/operation.js';
import type { StatementTrace } from '../pool/router.js';
import type { ShapeReport } from '../pool/shapes.js';
import type { Redactor } from './redactor.js';

const MAX_READS = 1000;

interface Statements {
  readonly ran: readonly StatementTrace[];
  readonly shapes: readonly ShapeReport[];
}

/** What one request read, from where, and why. It names entries and never shows their values. */
export function traceOf(
  operation: Operation,
  statements: Statements | undefined,
  redactor: Redactor,
  now: number,
) {
  const { reads } = operation.readSet;
  const seen = new Set<string>();
  const distinct = reads.filter(({ entry, policy }) => {
    const name = `${policy.label} ${entry.loadedAt} ${entry.key}`;
    return !seen.has(name) && seen.add(name);
  });
  const listed = distinct.slice(0, MAX_READS);
  for (const read of listed) redactor.learn(read);
  return {
    outcome: operation.outcome,
    scope: operation.use.private || operation.fields.usedDefault ? 'PRIVATE' : 'PUBLIC',
    reads: listed.map((read) => ({
      field: read.policy.label,
      key: redactor.key(read),
      tier: read.tier,
      missed: read.cause ?? null,
      ageMs: Math.round(now - read.entry.loadedAt),
      expiresInMs: Math.max(0, Math.round(expiryOf(read.entry, read.policy) - now)),
      loadMs: read.entry.loadMs,
      tags: read.entry.tags.map((tag) => redactor.tag(tag)),
    })),
    omitted: distinct.length - listed.length,
    ...(statements && { statements: describe(statements) }),
  };
}

function describe({ ran, shapes }: Statements) {
  const byId = new Map(shapes.map((shape) => [shape.id, shape]));
  return ran.slice(0, MAX_READS).map(({ shape: id, outcome, reason }) => {
    const { text, dependsOn } = byId.get(id) ?? {};
    return { shape: id, text, outcome, ...(outcome === 'passed' ? { reason } : { dependsOn }) };
  });
}
