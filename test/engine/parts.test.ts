// The parts of the engine that need no server.
import { EventEmitter } from 'node:events';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { createCodec } from '../../src/engine/codec.js';
import { Invalidations } from '../../src/freshness/invalidations.js';
import { SegmentedLru } from '../../src/common/segmented-lru.js';
import { sharedRun } from '../../src/common/shared-run.js';
import {
  fillTagTemplate,
  matcherOf,
  normalizeTag,
  parseTagTemplate,
} from '../../src/common/tags.js';

fc.configureGlobal({ seed: 1, numRuns: 200 });

describe('the codec', () => {
  class Money {
    constructor(readonly text: string) {}
    toString = () => this.text;
  }
  const codec = createCodec({ Money });
  const roundTrip = (value: unknown): any => codec.decode(codec.encode(value));

  test('gives back what it was given', () => {
    const anything = fc.anything({
      key: fc.string().filter((key) => key !== '__proto__'),
      stringUnit: 'binary',
      withBigInt: true,
      withDate: true,
      withMap: true,
      withSet: true,
      withNullPrototype: true,
      withTypedArray: true,
    });
    for (const value of fc.sample(anything)) expect(roundTrip(value)).toStrictEqual(value);
  });

  test('keeps classes, and data that looks like its own markers', () => {
    for (const value of [Buffer.alloc(0), Buffer.from('é'), new Uint8Array(2), ['Money', 1], -0]) {
      expect(roundTrip({ value })).toStrictEqual({ value });
    }
    expect(roundTrip(new Money(''))).toBeInstanceOf(Money);
    expect(roundTrip([new Money('1.10')])[0].text).toBe('1.10');
  });

  test.each([Buffer, Uint8Array, Float32Array])('stores only the viewed part of a %o', (Type) => {
    const whole = (Type as Uint8ArrayConstructor).from({ length: 4096 }, () => 7);
    const view = whole.subarray(1, 3);
    expect(roundTrip(view)).toStrictEqual(view);
    expect(codec.encode(view).length).toBeLessThan(100);
  });

  test.each([
    ['a function', () => {}],
    ['a promise', Promise.resolve()],
    ['an unknown class', new EventEmitter()],
    ['a lone surrogate', '\uD800'],
    ['an own __proto__', JSON.parse('{"__proto__": 1}')],
  ])('never lets %s come back changed', (_, value) => {
    let back;
    try {
      // As text travels to Redis and back.
      back = codec.decode(Buffer.from(codec.encode({ value })).toString());
    } catch {
      return expect(() => codec.encode({ value })).toThrow(/Cannot/);
    }
    expect(back).toStrictEqual({ value });
  });

  test('gives each request a copy of its own, cycles included', () => {
    const row: any = { list: [{ n: 1 }] };
    row.self = row;
    for (const original of [row, { list: [{ n: 1 }], at: new Date(5), none: null, '"]});': 1 }]) {
      const value = roundTrip(original);
      const entry = { value, encoded: codec.isPlain(value) ? undefined : codec.encode(value) };
      // Enough turns for a row to be given a copier of its own.
      for (let turn = 0; turn < 8; turn++) {
        const copy: any = codec.copy(entry);
        expect(copy).toStrictEqual(original);
        copy.list[0].n++;
        copy.list.push(1);
        copy.at?.setTime(6);
        expect(copy.self).toBe(original.self && copy);
      }
    }
  });
});

describe('the segmented LRU', () => {
  test('stays within its bytes, and never gives a value that was replaced', () => {
    const steps = fc.array(fc.tuple(fc.nat(20), fc.option(fc.nat(9), { freq: 2 })), {
      maxLength: 200,
      size: 'max',
    });
    const holds = fc.property(fc.integer({ min: 10, max: 999 }), steps, (maxBytes, history) => {
      const cache = new SegmentedLru<{ bytes: number }>(maxBytes);
      const latest = new Map<string, { bytes: number }>();
      for (const [id, scale] of history) {
        const key = String(id);
        if (scale === null) cache.get(key);
        else cache.set(key, latest.set(key, { bytes: 2 ** scale }).get(key)!);
        const kept = [...latest].filter(([name]) => cache.peek(name));
        const bytes = kept.reduce((sum, [, value]) => sum + value.bytes, 0);
        if (kept.some(([name, value]) => cache.peek(name) !== value)) return false;
        if (cache.count !== kept.length || cache.bytes !== bytes || bytes > maxBytes) return false;
      }
      return true;
    });
    fc.assert(holds);
  });

  test('keeps what was read through a flood of values that never are', () => {
    const evicted = vi.fn<() => void>();
    const cache = new SegmentedLru<{ bytes: number }>(1000, evicted);
    const hot = Array.from({ length: 60 }, (_, n) => `hot${n}`);
    for (const key of hot) {
      cache.set(key, { bytes: 10 });
      cache.get(key);
    }
    for (let n = 0; n < 1000; n++) {
      cache.set(`once${n}`, { bytes: 10 });
      cache.peek(`once${n}`);
    }
    expect(hot.filter((key) => !cache.get(key))).toEqual([]);
    expect(evicted).toHaveBeenCalledTimes(1060 - cache.count);
  });
});

test('invalidations forget old tags, but never so that an invalidated value counts', () => {
  const invalidations = new Invalidations(new EventEmitter());
  const since = (tag: string) => ({ tags: [tag], currentAt: invalidations.sequence });
  const invalidated = [];
  const busy = since('busy');
  for (let round = 0; round < 12; round++) {
    invalidated.push(since(`${round}:0`));
    invalidations.drop(Array.from({ length: 20_000 }, (_, n) => `${round}:${n}`));
    expect(invalidated.filter((one) => invalidations.isCurrent(one))).toEqual([]);
    expect(invalidations.isCurrent(busy)).toBe(true);
    expect(invalidations['recent'].size + invalidations['older'].size).toBeLessThan(120_000);
  }
  invalidations.dropAll('test');
  expect(invalidations.isCurrent(busy)).toBe(false);
});

test('a shared run began after each of its callers, and runs never overlap', async () => {
  const holds = fc.asyncProperty(fc.scheduler(), async (scheduler) => {
    let [begun, running] = [0, 0];
    const run = sharedRun(async () => {
      const number = ++begun;
      const overlapped = running++ > 0;
      await scheduler.schedule(Promise.resolve());
      running--;
      if (number % 3 === 0) throw Object.assign(new Error('Failed'), { number, overlapped });
      return { number, overlapped };
    });
    const callers = Array.from({ length: 6 }, async () => {
      await scheduler.schedule(Promise.resolve());
      // The second call comes just as a run ends.
      for (let call = 0; call < 2; call++) {
        const number = begun + 1;
        expect(await run().catch((error) => error)).toMatchObject({ number, overlapped: false });
      }
    });
    await scheduler.waitFor(Promise.all(callers));
  });
  await fc.assert(holds, { numRuns: 50 });
});

describe('tags', () => {
  const unit = fc.constantFrom(...'0019aF:: -+.{}İΣ\0\uD800'.split(''), '😀', 'ab'.repeat(8));
  const text = fc.string({ unit, maxLength: 150, size: 'max' });

  test('are short, and stay as they are when normalized again', () => {
    const holds = fc.property(fc.oneof(text, fc.string({ unit })), (value) => {
      const template = parseTagTemplate('My Rows:01:{id}');
      const tag = fillTagTemplate(template, () => value);
      expect(normalizeTag(tag)).toBe(tag);
      expect(tag.length).toBeLessThanOrEqual(200);
      expect(matcherOf(template)(tag)).toBe(true);
    });
    fc.assert(holds);
  });

  test('of different rows stay apart', () => {
    const ids = ['1', '10', '-1', '1.1', '0.1', '-0.1', '', '0', 'a', '0a', '1 0'];
    const long = ['9007199254740992', '9007199254740993', 'x'.repeat(300), 'x'.repeat(301)];
    const tags = [...ids, ...long].map((id) => normalizeTag(`t:${id}`));
    expect(new Set(tags).size).toBe(tags.length);
  });

  test.each([
    ['{id}', /starts with a name/],
    ['a:{id', /starts with a name/],
    ['user-{id}', /colons around/],
    ['a:{x}{y}', /colons around/],
  ])('the template %s is refused', (template, message) => {
    expect(() => parseTagTemplate(template)).toThrow(message);
  });
});
