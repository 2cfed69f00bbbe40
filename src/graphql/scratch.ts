import { keyText } from '../common/keys.js';
import type { Runtime } from './runtime.js';
import { scopeOf } from './scope.js';

export interface ScratchOptions {
  name: string;
  /** Seconds that a value lives after it is set. */
  maxAge: number;
}

/** Values that live in Redis alone, such as a write not yet flushed. They may vanish at any time. */
export class Scratch<Context extends object, Value> {
  constructor(
    private readonly runtime: Runtime,
    private readonly options: ScratchOptions,
  ) {}

  /** Does nothing while Redis is away. */
  async set(context: Context, key: unknown, value: Value): Promise<void> {
    const { engine } = this.runtime;
    const text = engine.codec.encode(value);
    const ms = Math.ceil(this.options.maxAge * 1000);
    const budget = scopeOf(context)?.request.reading.budget;
    await engine.tryRedis(
      (redis) => redis.set(this.redisKey(context, key), text, 'PX', ms),
      budget,
    );
  }

  /** No tag covers the value, so a response that reads one is not kept. */
  async get(context: Context, key: unknown): Promise<Value | undefined> {
    const { engine } = this.runtime;
    const scope = scopeOf(context);
    scope?.noteLoader();
    const reading = scope?.request.reading;
    reading?.forbidKeeping();
    const text = await engine.tryRedis(
      (redis) => redis.get(this.redisKey(context, key)),
      reading?.budget,
    );
    return text ? (engine.codec.decode(text) as Value) : undefined;
  }

  private redisKey(context: Context, key: unknown): string {
    const { runtime, options } = this;
    return `${runtime.engine.prefix}:scratch:${options.name}:${runtime.varyKey(context)}${keyText(key)}`;
  }
}
