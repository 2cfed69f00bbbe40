import { Socket } from 'node:net';
import { GraphQLError } from 'graphql';
import { explain, type Explanation, type FieldReport } from '../../index.js';
import type { ExplainFlags } from './explain.js';
import { loadSubject, readOperations } from './explain-input.js';
import { formatExplanation, formatMistakes } from './explain-output.js';

export async function runExplain(operation: string | undefined, flags: ExplainFlags) {
  let explanation: Explanation;
  try {
    const operations = operation === undefined ? undefined : readOperations(operation, flags.from);
    const { files, ...subject } = await loadSubject(flags.module);
    stayOffline();
    const cdn = flags.cdn && { provider: flags.cdn };
    explanation = await explain(subject, {
      operations,
      files,
      cdn,
      invalidated: flags.invalidated,
    });
  } catch (error) {
    // This form quotes the line at fault.
    throw error instanceof GraphQLError ? new Error(error.toString()) : error;
  }
  if (flags.field !== undefined) explanation = narrow(explanation, flags.field);

  const { mistakes } = explanation;
  const text = flags.json
    ? JSON.stringify(flags.check ? { mistakes } : explanation, null, 2)
    : flags.check
      ? formatMistakes(explanation)
      : formatExplanation(explanation, operation === undefined);
  // A host's module, or a resolver that is still waiting, would keep the process alive.
  process.stdout.write(`${text}\n`, () => process.exit(flags.check && mistakes.length > 0 ? 1 : 0));
}

/** A resolver may hold a client of its own, which no stand-in replaces. Its connections never open. */
function stayOffline(): void {
  Socket.prototype.connect = function (this: Socket) {
    return Object.assign(this, { connecting: true });
  };
  // Work that a resolver started on stand-in data, and left behind, may fail in any way.
  process.on('unhandledRejection', () => {});
}

function narrow(explanation: Explanation, wanted: string): Explanation {
  const isWanted = ({ coordinate }: FieldReport) =>
    coordinate === wanted || coordinate.startsWith(`${wanted}.`);
  const fields = explanation.fields.filter(isWanted);
  if (fields.length === 0) {
    throw new Error(`--field is "${wanted}"; expected a type or field that a query can reach.`);
  }
  const operations = explanation.operations
    .map((operation) => ({ ...operation, fields: operation.fields.filter(isWanted) }))
    .filter((operation) => operation.fields.length > 0);
  return { ...explanation, fields, operations };
}
