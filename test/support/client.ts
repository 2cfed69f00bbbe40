import { readFileSync } from 'node:fs';
import { parse, print, separateOperations } from 'graphql';
import { ClientError, GraphQLClient } from 'graphql-request';

export interface Answer {
  data: any;
  errors: any[] | undefined;
  status: number;
  headers: Headers;
  /** The X-Cache header. */
  cache: string | null;
}

export interface ClientOptions {
  token?: string;
  method?: 'GET' | 'POST';
  headers?: Record<string, string>;
}

export type Client = ReturnType<typeof createClient>;

let examples: ReturnType<typeof separateOperations> | undefined;

/** The text of an operation in examples/operations.graphql. */
export function operation(name: string) {
  const file = new URL('../../examples/operations.graphql', import.meta.url);
  examples ??= separateOperations(parse(readFileSync(file, 'utf8')));
  const document = examples[name];
  if (!document) throw new Error(`examples/operations.graphql has no operation named ${name}`);
  return print(document);
}

/** A GraphQL client. A query is a document, or the name of an example operation. */
export function createClient(url: string, options: ClientOptions = {}) {
  const { token, method } = options;
  const headers = {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(method === 'GET' && { 'apollo-require-preflight': 'true' }),
    ...options.headers,
  };
  const client = new GraphQLClient(url, { method, headers, errorPolicy: 'all' });

  async function request(query: string, variables?: object): Promise<Answer> {
    const document = /^\w+$/.test(query) ? operation(query) : query;
    const response = await client.rawRequest(document, variables).catch((error: unknown) => {
      if (error instanceof ClientError) return error.response;
      throw error;
    });
    const { data, errors, status } = response;
    const received = response.headers as Headers;
    return { data, errors, status, headers: received, cache: received.get('x-cache') };
  }

  return {
    /** The whole answer, errors included. */
    request,
    /** The answer's data; throws if it has errors. */
    async data(query: string, variables?: object) {
      const { data, errors, status } = await request(query, variables);
      if (errors || status !== 200) throw new Error(`HTTP ${status}: ${JSON.stringify(errors)}`);
      return data;
    },
    as: (otherToken: string | undefined) => createClient(url, { ...options, token: otherToken }),
    with: (changes: ClientOptions) => createClient(url, { ...options, ...changes }),
  };
}
