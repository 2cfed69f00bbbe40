import { describe, expect, test, vi } from 'vitest';
import { TestClock } from '../engine/clock.js';
import { eventually } from '../support/index.js';
import { mount, sdl, WAYS } from './mount.js';

describe.each(WAYS)('with the %s, a response that is near its end', (way) => {
  test('is refreshed by one request while the others hit, and is never served past it', async () => {
    const clock = new TestClock();
    let version = 0;
    const { ask, cache } = await mount(way, {
      schema: () =>
        sdl('type Query { version: Int @cacheControl(maxAge: 100) }', {
          Query: { version: async () => ++version },
        }),
      options: { clock },
    });
    const read = async () => (await ask('{ version }')).data.version;
    for (let run = 0; run < 2; run++) await read();

    clock.skip(99_000);
    const executions = vi.spyOn(cache.engine, 'begin');
    expect(await Promise.all(Array.from({ length: 10 }, read))).toEqual(Array(10).fill(1));
    expect(executions).toHaveBeenCalledTimes(1);
    await eventually(() => expect(version).toBe(2));
    clock.skip(50);
    expect(await read()).toBe(2);

    clock.skip(99_940);
    expect(await read()).toBe(2);
    clock.skip(10);
    expect(await read()).toBe(3);
  });
});
