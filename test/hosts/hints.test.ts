import SchemaBuilder from '@pothos/core';
import DirectivesPlugin from '@pothos/plugin-directives';
import { buildSchema } from 'graphql';
import { describe, expect, test } from 'vitest';
import { directiveArguments, faultOf, hintOf } from '../../src/graphql/policy/hints.js';

const HINT = { maxAge: 60, scope: 'PRIVATE', staleIfError: 5, tags: ['row:{id}'] };

const fieldWith = (directives: string) =>
  buildSchema(`type Query { n: Int ${directives} }`, { assumeValidSDL: true })
    .getQueryType()!
    .getFields().n!;

function pothosFieldWith(options: object, useGraphQLToolsUnorderedDirectives = false) {
  const builder = new SchemaBuilder({
    plugins: [DirectivesPlugin],
    directives: { useGraphQLToolsUnorderedDirectives },
  });
  builder.queryType({ fields: (t) => ({ n: t.int({ ...options, resolve: () => 1 }) }) });
  return builder.toSchema().getQueryType()!.getFields().n!;
}

const PLACES: Record<string, (name: string, args: object) => any> = {
  extensions: (name, args) => ({ extensions: { [name]: args } }),
  'extensions.directives': (name, args) => ({ extensions: { directives: { [name]: args } } }),
  "Pothos's directives": (name, args) => pothosFieldWith({ directives: [{ name, args }] }),
  "Pothos's unordered directives": (name, args) =>
    pothosFieldWith({ directives: { [name]: args } }, true),
};

describe.each(Object.entries(PLACES))('in %s', (_place, declare) => {
  test('each directive is read', () => {
    const hint = hintOf(declare('cacheControl', HINT), undefined);
    expect(hint).toEqual(HINT);
    expect(faultOf(hint, 'field')).toBeUndefined();
    const invalidating = declare('invalidates', { tags: 'rows' });
    expect(directiveArguments(invalidating, 'invalidates')).toEqual({ tags: ['rows'] });
    expect(directiveArguments(invalidating, 'writeBehind')).toBeUndefined();
    expect(directiveArguments(declare('writeBehind', {}), 'writeBehind')).toEqual({});
  });

  test.each([
    ['cacheControl', { maxAge: 1, scpoe: 'PRIVATE' }, /cacheControl to have .* but got scpoe/],
    ['cacheControl', { maxAge: 1, scope: 'private' }, /PUBLIC or PRIVATE, but got private/],
    ['cacheControl', { maxAge: '60' }, /0 or more seconds, but got "60"/],
    ['cacheControl', { maxAge: 1, tags: [7] }, /tags to be strings/],
    ['cacheControl', { inheritMaxAge: 'false' }, /true or false/],
    ['invalidates', { tag: ['rows'] }, /to have \{ tags \}, but got tag$/],
    ['invalidates', {}, /expected tags/],
  ])('%s with %j is a mistake', (name, args, message) => {
    expect(faultOf(hintOf(declare(name, args), undefined), 'field')).toMatch(message);
  });
});

test('writeBehind may be true or false, and a hint must be an object', () => {
  expect(directiveArguments({ extensions: { writeBehind: true } }, 'writeBehind')).toEqual({});
  expect(directiveArguments({ extensions: { writeBehind: false } }, 'writeBehind')).toBeUndefined();
  const faultWith = (extensions: any) => faultOf(hintOf({ extensions }, undefined), 'field');
  expect(faultWith({ cacheControl: 60 })).toMatch(/but got 60/);
  expect(faultWith({ invalidates: ['rows'] })).toMatch(/\{ tags \}, but got \[ 'rows' \]/);
});

test('a directive and extensions add up, and may not disagree', () => {
  const field = fieldWith('@cacheControl(maxAge: 60, scope: PRIVATE, tags: "a")');
  const beside = (cacheControl: object) =>
    hintOf({ ...field, extensions: { cacheControl } }, undefined);
  expect(beside({ staleIfError: 5, tags: ['b'] })).toEqual({ ...HINT, tags: ['a', 'b'] });
  expect(faultOf(beside({ scope: 'PUBLIC' }), 'field')).toMatch(/one scope.*PRIVATE.*PUBLIC/);
});

describe('an override', () => {
  test('replaces the arguments that it gives, and no others', () => {
    const field = fieldWith('@cacheControl(maxAge: 1, staleIfError: 5, tags: ["old"])');
    const override = { maxAge: 60, scope: 'PRIVATE' as const, tags: ['row:{id}'] };
    expect(hintOf(field, { ...override, staleIfError: undefined })).toMatchObject(HINT);
  });

  test('of maxAge or inheritMaxAge replaces both', () => {
    const inheriting = hintOf(fieldWith('@cacheControl(maxAge: 1)'), { inheritMaxAge: true });
    expect(inheriting).toEqual({ inheritMaxAge: true });
    const fixed = hintOf(fieldWith('@cacheControl(inheritMaxAge: true)'), { maxAge: 1 });
    expect(fixed).toEqual({ inheritMaxAge: false, maxAge: 1 });
  });

  test.each([
    [{ maxage: 5 }, /an override to have .* but got maxage/],
    [5, /an override to have .* but got 5/],
    [{ maxAge: NaN }, /but got NaN/],
  ])('of %j is a mistake', (override: any, message) => {
    expect(faultOf(hintOf({}, override), 'field')).toMatch(message);
  });
});
