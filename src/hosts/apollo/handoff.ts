import type { ExecutionResult } from 'graphql';
import type { Outcome } from '../../engine/read-set.js';
import type { Admission } from '../../freshness/admission.js';
import type { Operation } from '../../graphql/operation.js';
import type { Validity } from '../../graphql/validity.js';

/** What the HTTP handler and the plugin pass each other, for one operation. */
export interface Handoff {
  readonly admission: Admission;
  readonly arrivedAt: number;
  /** The handler keeps the response itself, as bytes. */
  readonly keepsBytes: boolean;
  /** The kept responses whose bytes the handler has. */
  readonly encoded: Pick<WeakSet<object>, 'has'>;
  operation?: Operation;
  /** The operation has run already, and Apollo has only to format its errors. */
  result?: ExecutionResult;
  /** Set by the plugin, once there is an answer. */
  outcome?: Outcome;
  validity?: Validity;
  /** The kept response that is the answer, if no plugin has changed it. */
  intact?: object;
}

const HANDOFF = Symbol('frescor.handoff');

type Carrier = { [HANDOFF]?: Handoff };

/** Apollo copies the context, so the handoff must be one of its properties. */
export function withHandoff<Context extends object>(context: Context, handoff: Handoff): Context {
  return Object.assign(context, { [HANDOFF]: handoff });
}

export function takeHandoff(context: Carrier): Handoff | undefined {
  const handoff = context[HANDOFF];
  if (handoff) delete context[HANDOFF];
  return handoff;
}
