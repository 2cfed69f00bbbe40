// How a server is put on a port, and the plugin that watches it: the same for Frescor and its peers.
import { createServer } from 'node:http';
import { HeaderMap } from '@apollo/server';
import { expressMiddleware } from '@as-integrations/express5';
import express from 'express';

export const YOGA_OPTIONS = {
  cors: false,
  graphiql: false,
  landingPage: false,
  logging: 'error',
  multipart: false,
};

const timings = new Map();
let observed = 0;

/** Does what a logging or metrics plugin does, short of writing anything out. */
export const observer = {
  async requestDidStart() {
    const start = performance.now();
    let name;
    return {
      async didResolveOperation({ operationName }) {
        name = operationName;
      },
      async willSendResponse() {
        timings.set(name, (timings.get(name) ?? 0) + performance.now() - start);
        observed++;
      },
    };
  },
};

/** Serves a request listener. `/readyz` says how many requests the observer has seen. */
export function listen(listener, framework) {
  const handle =
    framework === 'express' ? express().use('/graphql', express.json(), listener) : listener;
  createServer((request, response) => {
    if (request.url === '/readyz') response.end(String(observed));
    else void handle(request, response);
  }).listen(Number(process.env.PORT), '127.0.0.1');
}

/** A started Apollo Server as a listener: by its own integration on Express, or on bare node:http. */
export function apolloListener(apollo, contextOf, framework) {
  if (framework === 'express') {
    return expressMiddleware(apollo, { context: async ({ req }) => contextOf(req) });
  }
  async function answer(request, text, response) {
    const result = await apollo.executeHTTPGraphQLRequest({
      httpGraphQLRequest: {
        method: request.method,
        headers: new HeaderMap(Object.entries(request.headers)),
        search: '',
        body: JSON.parse(text),
      },
      context: () => contextOf(request),
    });
    response.statusCode = result.status ?? 200;
    for (const [name, value] of result.headers) response.setHeader(name, value);
    response.end(result.body.string);
  }
  return (request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => void answer(request, Buffer.concat(chunks).toString(), response));
  };
}
