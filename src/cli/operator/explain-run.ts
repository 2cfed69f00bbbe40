import { Socket } from 'node:net';
import { GraphQLError, isAbstractType, type GraphQLSchema } from 'graphql';
import { explain, type Explanation, type FieldReport } from '../../index.js';
import type { ExplainFlags } from './explain.js';
import { loadDemo, loadModule, readOperations } from './explain-input.js';
import { formatExplanation, formatMistakes, type View } from './explain-output.js';

export async function runExplain(given: string[], flags: ExplainFlags) {
  stayOffline();
  const explanation = await explainAsAsked(given, flags).catch((error: unknown) => {
    // This form quotes the line at fault.
    throw error instanceof GraphQLError ? new Error(error.toString()) : error;
  });

  const { mistakes, unseen } = explanation;
  const view: View = given.length === 0 ? 'schema' : flags.field ? 'field' : 'operations';
  let text: string;
  if (flags.json) text = JSON.stringify(flags.check ? { mistakes, unseen } : explanation, null, 2);
  else text = flags.check ? formatMistakes(explanation) : formatExplanation(explanation, view);
  // A host's module, or a resolver that is still waiting, would keep the process alive.
  process.stdout.write(`${text}\n`, () => process.exit(flags.check && mistakes.length > 0 ? 1 : 0));
}

async function explainAsAsked(given: string[], { module, cdn, invalidated, field }: ExplainFlags) {
  const operations = given.length > 0 ? readOperations(given, !module) : undefined;
  const { files, ...subject } = await (module ? loadModule(module) : loadDemo());
  const options = { operations, files, invalidated, cdn: cdn && { provider: cdn } };
  const explanation = await explain(subject, options);
  return field ? narrow(explanation, subject.schema, field.trim()) : explanation;
}

/** A resolver may hold a client of its own, which no stand-in replaces. Its connections never open. */
function stayOffline(): void {
  Socket.prototype.connect = function (this: Socket) {
    return Object.assign(this, { connecting: true });
  };
  // Work that a resolver started on stand-in data, and left behind, may fail in any way.
  process.on('unhandledRejection', () => {});
}

function narrow(explanation: Explanation, schema: GraphQLSchema, wanted: string): Explanation {
  const [typeName = '', ...fieldName] = wanted.split('.');
  const type = schema.getType(typeName);
  const names = isAbstractType(type) ? schema.getPossibleTypes(type).map(String) : [typeName];
  const starts = names.map((name) => [name, ...fieldName, ''].join('.'));
  const isWanted = ({ coordinate }: FieldReport) =>
    starts.some((start) => `${coordinate}.`.startsWith(start));
  const fields = explanation.fields.filter(isWanted);
  if (fields.length === 0) {
    throw new Error(`--field is "${wanted}"; expected a type or field that a query can reach.`);
  }
  const operations = explanation.operations
    .map((operation) => ({ ...operation, fields: operation.fields.filter(isWanted) }))
    .filter((operation) => operation.fields.length > 0);
  return { ...explanation, fields, operations };
}
