// The shop without Express, to tell the library's cost from the framework's.
import { createServer } from 'node:http';
import { ApolloServer } from '@apollo/server';
import { contextOf } from '../../examples/shop/context.js';
import { migrate } from '../../examples/shop/database.js';
import { createShop } from '../../examples/shop/shop.js';

const { cache, schema, database } = createShop(process.env);
await migrate(database);
const apollo = new ApolloServer(cache.apolloOptions(schema));
await apollo.start();

const context = (request, response) => contextOf(request.url.split('/')[1], request, response);
createServer(cache.handler(apollo, { context })).listen(process.env.PORT, '127.0.0.1', () =>
  console.log('Serving'),
);
