import { describe, expect, test } from 'vitest';
import { graphqlWsOptions } from '../../src/index.js';
import { defer, eventually } from '../support/index.js';
import {
  askOverSocket,
  onSocket,
  onYogaSocket,
  serveSockets,
  socketsTo,
} from './fixtures/sockets.js';
import { schemaOf, type Library } from './library.js';
import { libraryDatabase, serve } from './world.js';

const WARMING = '{ books { author { name } } book(id: 1) { title } }';

describe.each(Object.entries({ 'graphql-ws': onSocket, Yoga: onYogaSocket }))(
  'on %s',
  (_name, start) => {
    test('each event reads fresh values, in batches, and leaving unsubscribes', async () => {
      const db = await libraryDatabase();
      const { url, ask, events, statements, warnings } = await serve(
        { start, connect: askOverSocket },
        db,
        {},
      );
      const socket = socketsTo(url)();
      const subscriptions = ['shelved { title author { name } }', 'stocked { title }'].map(
        (field) => socket.iterate({ query: `subscription { ${field} }` }),
      );
      await eventually(() => expect(events.listenerCount('shelved')).toBe(2));
      // The last event follows no write, and still must not be answered from the cache.
      for (const [title, writes] of [
        ['First', true],
        ['Second', true],
        ['Second', false],
      ]) {
        if (writes) await db.sql('UPDATE books SET title = $1', [title]);
        await ask(WARMING);
        statements.length = 0;
        events.emit('shelved', [1, 2, 3]);
        const [byLoaders, byPool] = await Promise.all(subscriptions.map((one) => one.next()));
        const authors = [2, 3, 4].map((id) => ({ name: `Author ${id}` }));
        expect(byLoaders!.value.data.shelved).toEqual(authors.map((author) => ({ title, author })));
        expect(byPool!.value.data.stocked[0]).toEqual({ title });
        expect(statements).toHaveLength(3);
      }
      await Promise.all(subscriptions.map((one) => one.return!()));
      await eventually(() => expect(events.listenerCount('shelved')).toBe(0));
      expect(warnings.filter((line) => line.includes('Loader'))).toEqual([]);
    });
  },
);

test('nothing is shared between sockets that have their own root values', async () => {
  function start(library: Library) {
    const { cache, greet } = library;
    const schema = schemaOf(library);
    defer(() => cache!.stop());
    schema.getQueryType()!.getFields().greeting!.resolve = ({ name }) => greet(name);
    const { execute } = graphqlWsOptions(cache!);
    return serveSockets({
      schema,
      context: ({ connectionParams }) => ({ name: connectionParams.authorization }),
      execute: (args) => execute({ ...args, rootValue: args.contextValue, contextValue: {} }),
    });
  }
  const { ask } = await serve({ start, connect: askOverSocket }, await libraryDatabase(), {});
  for (const token of ['ana', 'ana', 'bo']) {
    expect((await ask('{ greeting }', token)).data).toEqual({ greeting: `Hello, Bearer ${token}` });
  }
});
