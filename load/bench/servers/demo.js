// The demo's schema and cache, mounted as a user of the library would mount them, with no V8 flags.
// Its first argument is the way in: handler, plugin or yoga. A second one, http or express, adds
// the observing plugin and names the framework.
import { ApolloServer } from '@apollo/server';
import { createApi } from '../../../dist/app/app.js';
import { contextOf } from '../../../dist/app/context.js';
import { apolloListener, listen, observer, YOGA_OPTIONS } from '../../peers/mount.js';

const [wayIn, framework] = process.argv.slice(2);
const { cache, schema } = createApi({ ...process.env, RATE_LIMIT_ENABLED: 'false' });
const context = (request) => contextOf(request, 0);
const plugins = framework ? [observer] : [];

async function started(options) {
  const apollo = new ApolloServer(options);
  await apollo.start();
  return apollo;
}

const listeners = {
  async handler() {
    return cache.handler(await started(cache.apolloOptions(schema, plugins)), { context });
  },
  async plugin() {
    const apollo = await started({ schema, plugins: [cache.plugin, ...plugins] });
    return apolloListener(apollo, context, framework);
  },
  async yoga() {
    const { createYoga } = await import('graphql-yoga');
    const { useFrescor } = await import('../../../dist/index.js');
    return createYoga({
      ...YOGA_OPTIONS,
      schema,
      context: ({ req }) => context(req),
      plugins: [useFrescor(cache)],
    });
  },
};

listen(await listeners[wayIn](), framework);
