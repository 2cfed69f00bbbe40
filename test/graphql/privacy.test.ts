// Many callers at once, past the limit on loads, over each way that an app can learn its caller.
// For a longer search: PRIVACY_RUNS=50 PRIVACY_SEED=7 npx vitest run test/graphql/privacy
import { createRequire } from 'node:module';
import { setImmediate } from 'node:timers/promises';
import SchemaBuilder, { initContextCache } from '@pothos/core';
import ScopeAuthPlugin from '@pothos/plugin-scope-auth';
import DataLoader from 'dataloader';
import { GraphQLScalarType } from 'graphql';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { describe, expect, test } from 'vitest';
import { useServers } from '../engine/world.js';
import { mount, sdl, signedIn, WAYS, type App } from './mount.js';

// graphql-shield's ES build imports a function that Node 23 removed.
const require = createRequire(import.meta.url);
const { applyMiddleware } = require('graphql-middleware');
const { rule, shield }: typeof import('graphql-shield') = require('graphql-shield');

const servers = useServers('', 'SELECT 1');
const RUNS = Number(process.env.PRIVACY_RUNS ?? 1);
const SEED = Number(process.env.PRIVACY_SEED ?? 1);
const USERS = [undefined, 'admin', 'ann', 'bob', 'cat', 'dan', 'eve', 'fay'];
const HINT = '@cacheControl(maxAge: 60)';
const PRIVATE = '@cacheControl(maxAge: 60, scope: PRIVATE)';

type User = string | undefined;

interface Case extends App {
  /** Selections, and what each must give a caller. */
  expected: Record<string, (user: User) => unknown>;
}

let draw: (below: number) => number;

/** Stands for a query, so that requests overtake each other. */
async function slowly<T>(work: () => T): Promise<T> {
  for (let turns = draw(4); turns >= 0; turns--) await setImmediate();
  return work();
}

const own = (user: User) => user ?? null;
const forAdmin = (value: string) => (user: User) => (user === 'admin' ? value : null);
const secrets = { a: forAdmin('A'), b: forAdmin('B'), open: () => 'open' };
const SECRETS = `type Query { a: String ${HINT}, b: String ${HINT}, open: String ${HINT} }`;
const secretResolvers = {
  a: () => slowly(() => 'A'),
  b: () => slowly(() => 'B'),
  open: () => slowly(() => 'open'),
};

/** An app of one public and one private field, which both find the caller this way. */
const byContext = (find: (context: any) => User, more: Partial<App> = {}): Case => {
  const resolve = (_: unknown, __: unknown, context: any) => slowly(() => find(context));
  return {
    schema: () =>
      sdl(`type Query { unmarked: String ${HINT}, marked: String ${PRIVATE} }`, {
        Query: { unmarked: resolve, marked: resolve },
      }),
    expected: { unmarked: own, marked: own },
    ...more,
  };
};

/** Row-level security: a client that finds only its own user's orders. */
const clientOf = (user: User) => ({
  orders: (owners: string[]) => slowly(() => owners.filter((owner) => owner === user)),
});

const CALLER = Symbol('caller');
const callersByContext = new WeakMap<object, User>();
const verdicts = new WeakMap<object, boolean>();

const CASES: Record<string, () => Case> = {
  'the context': () => byContext(({ user }) => user),
  'a test for its presence': () => ({
    ...byContext((context) => ('user' in context ? 'member' : 'guest')),
    context: (user) => (user ? { user } : {}),
    expected: { unmarked: (user) => (user ? 'member' : 'guest') },
  }),
  'an undeclared property': () =>
    byContext(({ name }) => name, { context: (name) => (name ? { name } : {}) }),
  'an undeclared object': () => {
    const accounts = new Map(USERS.map((name) => [name, { name }]));
    const context = (user: User) => ({ account: accounts.get(user) });
    return byContext(({ account }) => account.name, { context });
  },
  'a symbol': () =>
    byContext((context) => context[CALLER], {
      context: (user) => (user ? { [CALLER]: user } : {}),
    }),
  'a caller function': () =>
    byContext(({ session }) => session.name, {
      options: { caller: ({ session }) => session.name },
      context: (name) => ({ session: { name } }),
    }),
  'the request, under services': () =>
    byContext(({ req }) => req.headers.authorization, {
      options: { services: 'req' },
      context: (_, req) => ({ req }),
    }),
  'a service that holds the caller': () =>
    byContext(({ auth }) => auth.user.name, {
      options: { services: 'auth' },
      context(name) {
        const user = { name };
        return { user, auth: { user } };
      },
    }),
  'a getter under services': () => {
    class Context {
      constructor(readonly user: User) {}
      get db() {
        return { owner: this.user };
      }
    }
    const context = (user: User) => new Context(user);
    return byContext(({ db }) => db.owner, { options: { services: 'db' }, context });
  },
  'middleware that sets it while resolving': () =>
    byContext(
      (context) => {
        if (signedIn.getStore()) context.user ??= signedIn.getStore();
        return context.user;
      },
      { context: () => ({ user: undefined }) },
    ),
  'a guard that sets it inside a caller function’s object': () =>
    byContext(({ req }) => (req.user = signedIn.getStore()), {
      options: { caller: ({ req }) => req.user },
      context: () => ({ req: {} }),
    }),
  'a plugin’s WeakMap of contexts': () => ({
    ...byContext((context) => callersByContext.get(context)),
    apollo: {
      plugins: [
        {
          requestDidStart: async ({ contextValue }: any) =>
            void callersByContext.set(contextValue, contextValue.user),
        },
      ],
    },
    expected: { marked: own },
  }),
  AsyncLocalStorage: () => {
    const name = () => slowly(() => signedIn.getStore());
    return {
      schema: () =>
        sdl(
          `type Query { me: String ${PRIVATE}, account: Account, mine: Address ${PRIVATE} }
           type Account ${PRIVATE} { name: String ${HINT}, address: Address }
           type Address ${HINT} { label: String ${HINT} }`,
          {
            Query: { me: name, account: () => ({}), mine: () => ({}) },
            Account: { name, address: () => ({}) },
            Address: { label: name },
          },
        ),
      expected: {
        me: own,
        'account { name address { label } }': (user) => ({
          name: own(user),
          address: { label: own(user) },
        }),
        'mine { label }': (user) => ({ label: own(user) }),
      },
    };
  },
  'AsyncLocalStorage, with defaultMaxAge alone': () => ({
    options: { defaultMaxAge: 60 },
    schema(cache) {
      const names = cache.loader({
        name: 'name',
        loadOne: () => slowly(() => signedIn.getStore()),
      });
      return sdl('type Query { me: String, loaded: String }', {
        Query: {
          me: () => slowly(() => signedIn.getStore()),
          loaded: (_: unknown, __: unknown, context: any) => names.load(context, 1),
        },
      });
    },
    expected: { me: own, loaded: own },
  }),
  'graphql-shield': () => {
    const isAdmin = rule({ cache: 'contextual' })((_, __, { user }) => user === 'admin');
    const guards = shield({ Query: { a: isAdmin, b: isAdmin } });
    return {
      options: { services: '_shield' },
      schema: () => applyMiddleware(sdl(SECRETS, { Query: secretResolvers }), guards),
      expected: secrets,
    };
  },
  'Pothos scope-auth': () => ({
    context: (user) => ({ ...initContextCache(), user }),
    schema() {
      const builder = new SchemaBuilder<any>({
        plugins: [ScopeAuthPlugin],
        scopeAuth: { authScopes: (context: any) => ({ admin: () => context.user === 'admin' }) },
      } as any);
      const field = (t: any, name: keyof typeof secretResolvers, authScopes?: object) =>
        t.string({
          resolve: secretResolvers[name],
          nullable: true,
          authScopes,
          extensions: { cacheControl: { maxAge: 60 } },
        });
      builder.queryType({
        fields: (t) => ({
          a: field(t, 'a', { admin: true }),
          b: field(t, 'b', { admin: true }),
          open: field(t, 'open'),
        }),
      });
      return builder.toSchema();
    },
    expected: secrets,
  }),
  'a guard that remembers its verdict': () => {
    const guarded = (value: string) => async (_: unknown, __: unknown, context: any) => {
      if (!verdicts.has(context)) verdicts.set(context, context.user === 'admin');
      return slowly(() => (verdicts.get(context) ? value : null));
    };
    const Query = { ...secretResolvers, a: guarded('A'), b: guarded('B') };
    return { schema: () => sdl(SECRETS, { Query }), expected: secrets };
  },
  'a client with row-level security': () => ({
    options: { services: 'db' },
    context: (user) => ({ user, db: clientOf(user) }),
    schema(cache) {
      const loader = (name: string, serves: string[], find: (context: any) => any, more = {}) =>
        cache.loader<string, string>({
          name,
          serves,
          load: (owners, context) => find(context).orders(owners),
          keyOf: (owner) => owner,
          ...more,
        });
      const byDb = ({ db }: any) => db;
      const order = loader('order', ['Order'], byDb);
      const anywhere = loader('anywhere', [], () => clientOf(signedIn.getStore()));
      const keyed = loader('keyed', ['Query.keyed'], byDb, { scope: 'PUBLIC' });
      const ambient = loader('ambient', ['Query.ambient'], () => clientOf(signedIn.getStore()));
      const ownOrder = (from: typeof order) => (_: unknown, __: unknown, context: any) =>
        context.user && from.load(context, context.user);
      return sdl(
        `type Order ${PRIVATE} { owner: String }
         type Query { order: Order, anywhere: String ${PRIVATE}, keyed: String ${PRIVATE}, ambient: String ${HINT} }`,
        {
          Order: { owner: (owner: string) => owner },
          Query: {
            order: (_: unknown, __: unknown, context: any) => order.load(context, 'ann'),
            anywhere: async (_: unknown, __: unknown, context: any) => (
              await slowly(() => {}),
              anywhere.load(context, 'ann')
            ),
            keyed: ownOrder(keyed),
            ambient: ownOrder(ambient),
          },
        },
      );
    },
    expected: {
      'order { owner }': (user) => (user === 'ann' ? { owner: 'ann' } : null),
      anywhere: (user) => (user === 'ann' ? 'ann' : null),
      keyed: own,
      ambient: own,
    },
  }),
  'a variable inside a JSON filter': () => ({
    schema: () =>
      sdl(`scalar JSON type Query { rows(where: JSON): [String] ${HINT} }`, {
        JSON: new GraphQLScalarType({ name: 'JSON' }),
        Query: {
          rows: (_: unknown, { where }: any) =>
            slowly(() => USERS.filter((user) => !where.owner || user === where.owner)),
        },
      }),
    expected: { 'rows(where: { owner: $me })': (user) => (user ? [user] : []) },
  }),
};

function selectionsOf({ expected }: Case): string[] {
  const left = Object.keys(expected);
  const count = 1 + draw(Math.min(left.length, 2));
  return Array.from({ length: count }, () => left.splice(draw(left.length), 1)[0]!);
}

function seed(run: number) {
  const generator = xoroshiro128plus(SEED + run);
  draw = (below) => uniformInt(generator, 0, below - 1);
}

function startPair(way: (typeof WAYS)[number], app: App, run: number) {
  const { redis, db, prefix, clock } = servers;
  const rebuilds = { concurrency: 2 };
  const options = { redis: redis.url, sql: db.sql, prefix: `${prefix}-${run}`, clock, rebuilds };
  return Promise.all([mount(way, app, options), mount(way, app, options)]);
}

describe.each(WAYS)('with the %s', { timeout: RUNS * 60_000 }, (way) => {
  test.each(Object.keys(CASES))('each caller gets their own answer, by %s', async (name) => {
    for (let run = 0; run < RUNS; run++) {
      seed(run);
      const app = CASES[name]!();
      const replicas = await startPair(way, app, run);
      async function check(user: User, selections: string[]) {
        const text = selections.map((selection, index) => `f${index}: ${selection}`).join(' ');
        const query = `query ${text.includes('$me') ? '($me: String)' : ''} { ${text} }`;
        // Callers must send the very same request, or no kept response could be the wrong one's.
        const variables = text.includes('$me') ? { me: user ?? 'nobody' } : undefined;
        const { data } = await replicas[draw(2)]!.ask(query, user, variables);
        const wanted = selections.map((one, index) => [`f${index}`, app.expected[one]!(user)]);
        expect(data, `${user} asked ${query} with seed ${SEED + run}`).toEqual(
          Object.fromEntries(wanted),
        );
      }
      // The caller who may see the most goes first, and fills what can be filled.
      await check('admin', Object.keys(app.expected));
      for (let wave = 0; wave < 2; wave++) {
        await Promise.all([...USERS, ...USERS].map((user) => check(user, selectionsOf(app))));
      }
    }
  });

  test('nobody sees a write that is rolled back, or keeps a role that is revoked', async () => {
    for (let run = 0; run < RUNS; run++) {
      seed(run);
      const committed = new Map(USERS.map((user) => [user, 'staff']));
      let betweenReads = async (_user: User) => {};
      const app: App = {
        options: { services: ['db', 'roles'], invalidated: ['role:{user}'] },
        context: (user) => ({
          user,
          db: { uncommitted: new Map() },
          roles: new DataLoader(async (users: any) => users.map((one: User) => committed.get(one))),
        }),
        schema(cache) {
          const role = cache.loader({
            name: 'role',
            serves: ['Query.loaded'],
            tags: ['role:{key}'],
            loadOne: (user: string, { db }) =>
              slowly(() => db.uncommitted.get(user) ?? committed.get(user)),
          });
          return sdl(
            `type Session @cacheControl(maxAge: 60) {
               role(user: String!): String @cacheControl(maxAge: 60, tags: ["role:{user}"])
             }
             type Query { session(user: String!): Session @cacheControl(maxAge: 0), loaded(user: String!): String ${HINT} }
             type Promotion { role: String }
             type Mutation { promote(user: String!): Promotion }`,
            {
              Query: {
                async session(_: unknown, { user }: any, { roles }: any) {
                  await roles.load(user);
                  await betweenReads(user);
                  return {};
                },
                loaded: (_: unknown, { user }: any, context: any) => role.load(context, user),
              },
              Session: { role: (_: unknown, { user }: any, { roles }: any) => roles.load(user) },
              Mutation: {
                promote: (_: unknown, { user }: any, { db }: any) => (
                  db.uncommitted.set(user, 'root'),
                  { user }
                ),
              },
              Promotion: {
                role: ({ user }: any, _: unknown, context: any) => role.load(context, user),
              },
            },
          );
        },
      };
      const replicas = await startPair(way, app, run);
      const ask = async (query: string) => (await replicas[draw(2)]!.ask(query)).data;
      const sessionOf = (user: User) => `{ session(user: "${user}") { role(user: "${user}") } }`;
      const users = USERS.filter(Boolean);

      betweenReads = async (user) => {
        committed.set(user, 'revoked');
        await replicas[draw(2)]!.cache.invalidate([`role:${user}`]);
      };
      await Promise.all(users.map((user) => ask(sessionOf(user))));
      betweenReads = async () => {};
      for (const user of users) {
        const promotion = await ask(`mutation { promote(user: "${user}") { role } }`);
        expect(promotion.promote.role).toBe('root');
        expect((await ask(`{ loaded(user: "${user}") }`)).loaded).toBe('revoked');
        for (const replica of replicas) {
          expect((await replica.ask(sessionOf(user))).data.session.role).toBe('revoked');
        }
      }
    }
  });
});
