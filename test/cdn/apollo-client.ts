import { createHash } from 'node:crypto';
import { ApolloClient, gql, HttpLink, InMemoryCache } from '@apollo/client';
import { PersistedQueryLink } from '@apollo/client/link/persisted-queries';

export const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

/** Apollo Client as docs/cdn.md sets it up, with a record of its HTTP exchanges. */
export function apolloClient(uri: string, token?: string) {
  const exchanges: { method: string; url: string; headers: Headers }[] = [];
  const http = new HttpLink({
    uri,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    async fetch(url, request) {
      const response = await fetch(url, request);
      exchanges.push({ method: request!.method!, url: url as string, headers: response.headers });
      return response;
    },
  });
  const link = new PersistedQueryLink({ sha256, useGETForHashedQueries: true }).concat(http);
  const client = new ApolloClient({ link, cache: new InMemoryCache(), queryDeduplication: false });
  return {
    exchanges,
    lastHeader: (name: string) => exchanges.at(-1)!.headers.get(name),
    query: async (text: string, variables?: any): Promise<any> =>
      (await client.query({ query: gql(text), variables, fetchPolicy: 'no-cache' })).data,
    mutate: async (text: string, variables?: any): Promise<any> =>
      (await client.mutate({ mutation: gql(text), variables, fetchPolicy: 'no-cache' })).data,
  };
}
