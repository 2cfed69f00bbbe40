import assert from 'node:assert/strict';
import { execute, getOperationAST, parse, type ExecutionResult } from 'graphql';
import { Executor } from '../../src/graphql/execution/executor.js';
import { Limits } from '../../src/graphql/limits/limits.js';
import { App, BareContext } from './app.js';
import { defaultsOf, type Request, type Setup } from './servers.js';

/**
 * With no cache to change the pace, the executor must match graphql-js in the order of every call and
 * every error. This is the one comparison that reaches past the public API. Each operation comes
 * four times, so it is interpreted twice and then compiled.
 */
export async function compareExecutor(seed: number, setup: Setup, requests: readonly Request[]) {
  const app = new App(setup.design);
  const { schema } = app;
  const executor = new Executor(schema, new Limits(undefined));
  const defaults = defaultsOf(setup);

  async function observe(run: () => ExecutionResult | Promise<ExecutionResult>) {
    const calls = (app.calls = []);
    const result = await run();
    await app.idle();
    return { text: JSON.stringify(result), calls };
  }

  for (const { body, context } of requests) {
    const { query, operationName, variables } = body;
    const document = parse(query);
    const prepared = executor.prepare(
      query,
      operationName,
      document,
      getOperationAST(document, operationName)!,
    );
    const contextValue = Object.assign(new BareContext(), context);
    const given = { schema, document, operationName, contextValue, ...defaults };
    const expected = await observe(() =>
      execute({ ...given, variableValues: structuredClone(variables) }),
    );
    const got = await observe(() =>
      executor.run(prepared, structuredClone(variables), contextValue, defaults),
    );
    try {
      assert.deepEqual(got, expected);
    } catch (cause) {
      const lines = [
        `Seed ${seed}: the executor differs from graphql-js.`,
        query,
        JSON.stringify(variables),
      ];
      throw new Error(lines.join('\n'), { cause });
    }
  }
}
