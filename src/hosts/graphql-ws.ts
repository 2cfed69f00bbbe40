import { execute, subscribe, type ExecutionArgs, type ExecutionResult } from 'graphql';
import { Execution, type Execute } from './execution.js';
import { partsOf, type Hosted } from './host.js';

export interface GraphqlWsOptions {
  execute: (args: ExecutionArgs) => Promise<ExecutionResult | AsyncIterable<ExecutionResult>>;
  subscribe: GraphqlWsOptions['execute'];
}

/** Options for graphql-ws: `useServer({ schema, ...graphqlWsOptions(cache) }, sockets)`. */
export function graphqlWsOptions(cache: Hosted): GraphqlWsOptions {
  const through = (run: Execute) => async (args: ExecutionArgs) => {
    // One context object may serve a whole socket, or every socket.
    const execution = new Execution(partsOf(cache), { mayKeep: true, ownsContext: false });
    const result = await execution.run(run, args);
    await execution.settle();
    return result;
  };
  return { execute: through(execute), subscribe: through(subscribe) };
}
