import { once } from 'node:events';
import { ApolloServer } from '@apollo/server';
import express, { type Request } from 'express';
import { contextOf, type Context } from './context.js';
import { migrate } from './database.js';
import { createShop } from './shop.js';

const { ADMIN_TOKEN, DATABASE_URL, PORT = '4100' } = process.env;
if (!DATABASE_URL) throw new Error('Set DATABASE_URL to an empty Postgres database.');

const { cache, schema, database } = createShop(process.env);
await migrate(database);

const apollo = new ApolloServer<Context>(cache.apolloOptions(schema));
await apollo.start();

const app = express();
app.all(
  '/:shop/graphql',
  cache.handler(apollo, {
    context: (request: Request<{ shop: string }>, response) =>
      contextOf(request.params.shop, request, response),
  }),
);
const operator = cache.operator({ token: ADMIN_TOKEN });
app.use((request, response, next) => {
  if (!operator(request, response)) next();
});

await once(app.listen(Number(PORT), '127.0.0.1'), 'listening');
console.log(`Serving http://127.0.0.1:${PORT}/north/graphql and /south/graphql`);
