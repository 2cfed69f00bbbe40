// The handler, behind middleware that takes the body or the response into its own hands.
import { text } from 'node:stream/consumers';
import { ApolloServer } from '@apollo/server';
import express from 'express';
import GraphQLUpload from 'graphql-upload/GraphQLUpload.mjs';
import graphqlUploadExpress from 'graphql-upload/graphqlUploadExpress.mjs';
import serverless from 'serverless-http';
import { expect, test } from 'vitest';
import { createCache } from '../../src/index.js';
import { sdl } from '../graphql/mount.js';
import { listen } from '../hosts/library.js';
import { defer } from '../support/index.js';

const PREFLIGHT = { 'apollo-require-preflight': 'true' };
const JSON_TYPE = { 'content-type': 'application/json' };
const ECHO = JSON.stringify({ query: '{ echo(text: "São €") }' });

async function appBehind(...middleware: any[]) {
  const cache = createCache({ logger: { info() {}, warn() {} } });
  const schema = sdl(
    `scalar Upload
     type Query { echo(text: String): String @cacheControl(maxAge: 60) }
     type Mutation { measure(file: Upload!): Int }`,
    {
      Upload: GraphQLUpload,
      Query: { echo: (_, args) => args.text },
      Mutation: {
        measure: async (_, { file }) => (await text((await file).createReadStream())).length,
      },
    },
  );
  const apollo = new ApolloServer(cache.apolloOptions(schema));
  await apollo.start();
  defer(() => apollo.stop());
  return express().use(...middleware, cache.handler(apollo));
}

test('an upload reaches its resolver, however large', async () => {
  const { url } = await listen(await appBehind(graphqlUploadExpress()));
  const query = 'mutation ($file: Upload!) { measure(file: $file) }';
  for (const size of [5, 1_000_000]) {
    const body = new FormData();
    body.set('operations', JSON.stringify({ query, variables: { file: null } }));
    body.set('map', '{ "0": ["variables.file"] }');
    body.set('0', new Blob(['x'.repeat(size)]));
    const response = await fetch(url, { method: 'POST', headers: PREFLIGHT, body });
    expect(await response.json()).toEqual({ data: { measure: size } });
  }
});

test("one form never gets another form's answer", async () => {
  const { url } = await listen(await appBehind(express.urlencoded()));
  for (const echo of ['one', 'one', 'two', 'one']) {
    const body = new URLSearchParams({ query: `{ echo(text: "${echo}") }` });
    const response = await fetch(url, { method: 'POST', headers: PREFLIGHT, body });
    expect(await response.json()).toEqual({ data: { echo } });
  }
});

test('text is whole through a wrapper of `end` that drops the encoding', async () => {
  const wrapper = (_, response, next) => {
    const end = response.end.bind(response);
    response.end = (chunk) => end(chunk);
    next();
  };
  const { url } = await listen(await appBehind(wrapper));
  for (const outcome of ['MISS', 'HIT']) {
    const response = await fetch(url, { method: 'POST', headers: JSON_TYPE, body: ECHO });
    expect(response.headers.get('x-cache')).toBe(outcome);
    expect(await response.json()).toEqual({ data: { echo: 'São €' } });
  }
});

test('text is whole through an adapter for a serverless host', async () => {
  const invoke = serverless(await appBehind(express.json()));
  const event = { httpMethod: 'POST', path: '/', headers: JSON_TYPE, body: ECHO };
  for (const outcome of ['MISS', 'HIT']) {
    const { headers, body }: any = await invoke({ ...event, requestContext: { identity: {} } }, {});
    expect(headers['x-cache']).toBe(outcome);
    expect(JSON.parse(body)).toEqual({ data: { echo: 'São €' } });
  }
});
