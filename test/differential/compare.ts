import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { compareExecutor } from './executor.js';
import { drawOperation } from './operations.js';
import { Random } from './random.js';
import { designSchema } from './schema.js';
import {
  startPlain,
  startWithHandler,
  startWithPlugin,
  type Answer,
  type Request,
  type Server,
} from './servers.js';

const OPERATIONS_PER_SEED = 10;
const CASES_PER_OPERATION = 4;
/** A case is one operation, with one set of variables, from one caller. */
export const CASES_PER_SEED = OPERATIONS_PER_SEED * CASES_PER_OPERATION;

/** How often each thing happened, which shows that a run has reached what it is meant to. */
export type Tally = Record<string, number>;

interface Case {
  request: Request;
  expected: Answer;
  calls: string[];
}

/** Throws, with all that is needed to see why, if the cache changes any answer of one seed's app. */
export async function compareSeed(seed: number, tally: Tally, redisUrl?: string): Promise<void> {
  const count = (what: string) => (tally[what] = (tally[what] ?? 0) + 1);
  const random = new Random(`seed ${seed}`);
  const design = designSchema(random);
  const redis = redisUrl ? { url: redisUrl, prefix: `seed${seed}` } : undefined;
  const setup = {
    design,
    tracesFields: random.chance(0.15),
    hasDefaults: random.chance(0.15),
    defaultMaxAge: random.chance(0.2) ? 3600 : undefined,
    redis,
  };
  // Each case is sent this often by itself, and once beside all the others.
  const rounds = design.hasHints || setup.defaultMaxAge ? 2 : 1;
  const plain = await startPlain(setup);
  const servers = [await startWithPlugin(setup), await startWithHandler(setup)];

  function check(server: Server, { request, expected, calls }: Case, got: Answer, made?: string[]) {
    count(`${server.name}: ${got.outcome}`);
    try {
      // The cache waits for a mutation to settle, and makes a promise of any other thenable.
      const keepsPace =
        !design.hasHints && !design.hasThenables && !request.body.query.includes('mutation');
      if (!keepsPace && got.text !== expected.text) {
        assertSameButForRaces(got, expected);
        count('errors raced');
      } else {
        assert.deepEqual([got.status, got.text], [expected.status, expected.text]);
      }
      const required = (call: string) =>
        (keepsPace && got.outcome !== 'HIT') || /^Mutation (?!isTypeOf|resolveType)/.test(call);
      if (made) assert.deepEqual(made.filter(required), calls.filter(required));
    } catch (cause) {
      const { query, variables } = request.body;
      const lines = [
        `Seed ${seed}: ${server.name} differs from plain Apollo (X-Cache: ${got.outcome}).`,
        design.typeDefs,
        query,
        `Variables ${JSON.stringify(variables)}, ${request.method}, context ${JSON.stringify(request.context)}`,
        `Expected ${expected.status} ${expected.text}Received ${got.status} ${got.text}`,
      ];
      throw new Error(lines.join('\n'), { cause });
    }
  }

  try {
    const cases: Case[] = [];
    for (let index = 0; index < OPERATIONS_PER_SEED; index++) {
      const { query, operationName, drawVariables } = drawOperation(random, plain.app.schema);
      let variables = drawVariables();
      for (let variant = 0; variant < CASES_PER_OPERATION; variant++) {
        if (variant > 0 && random.chance(0.6)) variables = drawVariables();
        const body = { query, operationName, variables };
        const context = {
          user: random.pick(['ann', 'bob', undefined]),
          locale: random.pick(['en', 'en', 'pt']),
          device: random.pick(['phone', 'desk']),
        };
        const request: Request = { body, context, method: random.chance(0.15) ? 'GET' : 'POST' };
        const [expected, calls] = await askAlone(plain, request);
        cases.push({ request, expected, calls });
        const { data, errors } = JSON.parse(expected.text);
        count('cases');
        count(data === undefined ? 'refused' : errors ? 'with errors' : 'without errors');
      }
    }
    await compareExecutor(
      seed,
      setup,
      cases.map(({ request }) => request),
    );
    // With Redis, the second server finds what the first has loaded.
    for (const server of random.chance(0.5) ? servers : servers.toReversed()) {
      const together = async () => {
        const answers = await Promise.all(cases.map(({ request }) => server.ask(request)));
        await server.app.idle();
        cases.forEach((one, index) => check(server, one, answers[index]));
      };
      const startsTogether = random.chance(0.5);
      if (startsTogether) await together();
      for (let round = 0; round < rounds; round++) {
        for (const one of cases) check(server, one, ...(await askAlone(server, one.request)));
      }
      if (!startsTogether) await together();
    }
  } finally {
    await Promise.all([plain, ...servers].map((server) => server.stop()));
  }
}

async function askAlone(server: Server, request: Request): Promise<[Answer, string[]]> {
  const calls = (server.app.calls = []);
  const answer = await server.ask(request);
  await server.app.idle();
  return [answer, calls];
}

/**
 * A cache changes how long a resolver takes, as a faster database would. GraphQL lists errors as they
 * come, and once one has made a parent null, leaves out the others beneath it. So the order of errors
 * may change, and so may the ones that explain such a parent. Nothing else may.
 */
function assertSameButForRaces(got: Answer, expected: Answer): void {
  const [ours, theirs] = [got, expected].map(({ text }) => JSON.parse(text));
  assert.deepEqual(Object.keys(ours), Object.keys(theirs));
  assert.equal(JSON.stringify(ours.data), JSON.stringify(theirs.data));
  assert.notEqual(theirs.data, undefined);

  const [ourGroups, theirGroups] = [ours, theirs].map(errorsByNull);
  assert.deepEqual([...ourGroups.keys()].sort(), [...theirGroups.keys()].sort());
  let areSameErrors = true;
  for (const [position, errors] of ourGroups) {
    const others = theirGroups.get(position)!;
    if (isDeepStrictEqual(errors, others)) continue;
    areSameErrors = false;
    assert.ok(!errors.has(position) && !others.has(position), `The error at ${position} differs.`);
    for (const [path, error] of errors) assert.deepEqual(error, others.get(path) ?? error);
  }
  // An error may set the status.
  if (areSameErrors) assert.equal(got.status, expected.status);
}

/** Errors by path, grouped by the null in `data` that each lies at or beneath. */
function errorsByNull({ data, errors }: any): Map<string, Map<string, unknown>> {
  const groups = new Map<string, Map<string, unknown>>();
  for (const error of errors) {
    const path: string[] = error.path ?? [];
    let length = 0;
    for (let value = data; value != null && length < path.length;) value = value[path[length++]];
    const position = path.slice(0, length).join('.');
    const group = groups.get(position) ?? new Map();
    assert.ok(!group.has(path.join('.')), 'A field has two errors.');
    groups.set(position, group.set(path.join('.'), error));
  }
  return groups;
}
