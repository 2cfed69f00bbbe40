import { readFileSync } from 'node:fs';
import { makeExecutableSchema } from '@graphql-tools/schema';
import fc from 'fast-check';
import { parse, validate, visit } from 'graphql';
import { describe, expect, test } from 'vitest';
import { createRateLimits } from '../../src/app/accounts/rate-limits.js';
import { createApp } from '../../src/app/app.js';
import { idAt, TOP } from '../../src/app/common/position.js';
import { readMigrations } from '../../src/app/database/migrate.js';
import { parseEnvFile } from '../../src/app/env.js';
import { decodeCursor, encodeCursor, START } from '../../src/app/feed/cursor.js';
import { mergeTimelines, TIMELINE_LENGTH } from '../../src/app/feed/merge.js';
import { fillSlots } from '../../src/app/feed/slots.js';
import { policyOverrides, readSettings } from '../../src/app/settings.js';
import { tables } from '../../src/app/tables.js';
import { readTypeDefs } from '../../src/app/type-defs.js';
import { outboxSql } from '../../src/index.js';

describe('the schema', () => {
  test('accepts every example operation', () => {
    const examples = readFileSync(
      new URL('../../examples/operations.graphql', import.meta.url),
      'utf8',
    );
    expect(validate(makeExecutableSchema({ typeDefs: readTypeDefs() }), parse(examples))).toEqual(
      [],
    );
  });

  test('describes every field, argument and enum value', () => {
    const bare: string[] = [];
    const check = (node: any) => {
      if (!node.description) bare.push(node.name.value);
    };
    const visitor = {
      FieldDefinition: check,
      InputValueDefinition: check,
      EnumValueDefinition: check,
    };
    for (const document of readTypeDefs().slice(1)) visit(document, visitor);
    expect(bare).toEqual([]);
  });

  test('is built, with its cache, without a database', () => {
    expect(createApp({}).schema.getType('Event')).toBeDefined();
  });
});

test('the migrations hold the outbox and the triggers as they are declared', () => {
  const migrations = readMigrations()
    .map(({ text }) => text)
    .join('\n');
  const declared = [{ table: 'the outbox', sql: outboxSql }, ...tables];
  expect(declared.filter(({ sql }) => !migrations.includes(sql)).map(({ table }) => table)).toEqual(
    [],
  );
});

describe('settings', () => {
  test('blank ones are unset, and durations become overrides', () => {
    const settings = readSettings({
      PORT: ' ',
      CACHE_TTL_EVENT: '3s',
      CACHE_OVERRIDES: 'User = 2m,Query.cities=0,',
    });
    expect(settings).toMatchObject({ HOST: '127.0.0.1', PORT: 4000, CACHE_ENABLED: true });
    expect(policyOverrides(settings)).toEqual({
      Event: { maxAge: 3 },
      User: { maxAge: 120 },
      'Query.cities': { maxAge: 0 },
    });
  });

  test.each([
    ['PORT', '70000'],
    ['HOST', 'localhost:4000'],
    ['CACHE_ENABLED', 'maybe'],
    ['CACHE_TTL_EVENT', '60'],
    ['CACHE_TTL_LIST', '-1s'],
    ['CACHE_OVERRIDES', 'User:30s'],
    ['CORS_ORIGINS', 'example.com'],
    ['LOG_LEVEL', 'loud'],
    ['REDIS_URL', 'localhost:6379'],
  ])('%s=%s is refused with its name, its value and what was expected', (name, value) => {
    expect(() => readSettings({ [name]: value })).toThrow(`${name} is "${value}"; expected `);
  });

  test('a refused URL is shown without its password', () => {
    expect(() => readSettings({ DATABASE_URL: 'mysql://me:p@ss@db/x' })).toThrow(
      '"mysql://me:***@db/x"',
    );
  });
});

test.each([
  ['true', 1],
  ['false', 0],
])(
  'with RATE_LIMIT_ENABLED=%s, %i of 3,001 writes by one user are refused',
  async (enabled, refused) => {
    const limits = createRateLimits({
      settings: readSettings({ RATE_LIMIT_ENABLED: enabled }),
    } as any);
    const outcomes = await Promise.allSettled(
      Array.from({ length: 3001 }, () => limits.write('one')),
    );
    const codes = outcomes.flatMap((outcome) =>
      outcome.status === 'rejected' ? [outcome.reason.extensions.code] : [],
    );
    expect(codes).toEqual(Array(refused).fill('RATE_LIMITED'));
    await limits.write('another');
  },
);

describe('the feed', () => {
  const position = (time: number, id: number) =>
    time.toString(16).padStart(12, '0') + id.toString(16).padStart(16, '0');
  const newestFirst = (positions: string[]) => positions.toSorted().reverse();

  test('merges timelines into exactly what sorting all posts would give', async () => {
    const times = fc.array(fc.array(fc.nat(99), { maxLength: 60, size: 'max' }), { maxLength: 6 });
    const property = fc.asyncProperty(
      times,
      fc.nat(120),
      fc.integer({ min: 1, max: 101 }),
      async (authors, before, limit) => {
        let id = 0;
        const posts = authors.map((own) => newestFirst(own.map((time) => position(time, ++id))));
        const slice = { after: before > 99 ? TOP : position(before, 50), limit };
        const cut = (lists: string[][]) =>
          newestFirst(lists.flat())
            .filter((at) => at < slice.after)
            .slice(0, limit);
        const timelines = posts.map((own, n) => ({
          authorId: `${n}`,
          positions: own.slice(0, TIMELINE_LENGTH),
        }));
        const merged = await mergeTimelines(timelines, slice, async (ids) =>
          cut(ids.map((n) => posts[Number(n)]!)),
        );
        expect(merged).toEqual(cut(posts));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('shows every followed post in order and nothing twice, however rankings change between pages', () => {
    const ranking = fc.uniqueArray(fc.integer({ min: 1000, max: 1060 }).map(String), {
      maxLength: 20,
    });
    const extras = fc.record({ TRENDING: ranking, RECOMMENDED: ranking, SPONSORED: ranking });
    const pages = fc.infiniteStream(fc.tuple(extras, fc.integer({ min: 1, max: 25 })));
    const property = fc.property(fc.nat(150), pages, (count, stream) => {
      const followed = Array.from({ length: count }, (_, n) => position(count - n, n + 1));
      const shown = [];
      let cursor = START;
      for (const [ranked, size] of stream) {
        const slots = fillSlots(
          followed.filter((at) => at < cursor.after),
          ranked,
          cursor,
          size,
        );
        if (slots.length === 0) break;
        shown.push(...slots);
        cursor = decodeCursor(encodeCursor(slots.at(-1)!.next))!;
      }
      expect(shown.filter(({ source }) => source === 'FOLLOWING').map(({ id }) => id)).toEqual(
        followed.map(idAt),
      );
      expect(new Set(shown.map(({ id }) => id)).size).toBe(shown.length);
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('a .env file', () => {
  test.each([
    'A=1\n   \nB=two words\n',
    '\ufeff\t\r\nA = 1 \r\n \r\n  B="two words" # why\r\n',
    "  # note\rexport A=1 # one\r\u00a0\rB='two words'",
  ])('%j loses no setting', (text) => {
    expect(parseEnvFile(text)).toEqual({ A: '1', B: 'two words' });
  });

  test('may hold an empty value, and a quoted one of several lines', () => {
    const text = 'A=\nKEY="-- begin\nx y#z\n-- end"\nB="a#b"';
    expect(parseEnvFile(text)).toEqual({ A: '', KEY: '-- begin\nx y#z\n-- end', B: 'a#b' });
  });

  test.each([
    ['A=1\nPORT 4100', 'Line 2 of .env is not NAME=value'],
    ['A=\nset PORT=4100', 'Line 2 of .env is not NAME=value'],
    ['ADMIN_TOKEN=abc#def', 'Line 1 of .env has a # inside ADMIN_TOKEN'],
    [Buffer.from('A=São', 'latin1').toString(), 'not UTF-8'],
    [Buffer.from('A=1', 'utf16le').toString(), 'not UTF-8'],
  ])('%j is refused with its cause', (text, message) => {
    expect(() => parseEnvFile(text)).toThrow(message);
  });
});
