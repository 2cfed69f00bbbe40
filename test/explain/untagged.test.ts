import { expect, it } from 'vitest';
import type { Cache } from '../../src/index.js';
import { startServer } from '../graphql/server.js';

it('lists at start-up the cached fields that no tag covers', async () => {
  const typeDefs = `
    type Query {
      book: Book
      ranking: [ID] @cacheControl(maxAge: 60)
      search: [ID] @cacheControl(maxAge: 60, tags: ["books"])
      uncached: Int
    }
    type Book @cacheControl(maxAge: 60) { title: String, views: Int @cacheControl(maxAge: 5) }
    type Mutation { add: Book }`;
  const nothing = async () => null;
  function resolvers(cache: Cache<object>) {
    cache.loader({ name: 'book', serves: ['Book'], tags: ['book:{key}'], loadOne: nothing });
    cache.loader({ name: 'views', serves: ['Book.views'], loadOne: nothing });
    return {
      Query: { book: nothing, ranking: nothing, search: nothing, uncached: nothing },
      Book: { title: nothing, views: nothing },
      Mutation: { add: nothing },
    };
  }
  const lines: string[] = [];
  const log = (line: string) => void lines.push(line);
  await startServer(
    { typeDefs, resolvers },
    { invalidated: ['books', 'book:{id}'], logger: { info: log, warn: log } },
  );
  expect(lines).toEqual([expect.stringMatching(/TTL alone: Query.ranking, Book.views$/)]);
});
