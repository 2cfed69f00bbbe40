import { keyText } from '../common/keys.js';
import type { Operations } from './operations.js';

export interface ScratchOptions {
  name: string;
  /** Seconds that a value lives after it is set. */
  maxAge: number;
}

/** Values that live in Redis alone, such as a write not yet flushed. They may vanish at any time. */
export class Scratch<Context extends object, Value> {
  /** @internal */
  constructor(
    private readonly operations: Operations,
    private readonly options: ScratchOptions,
  ) {}

  /** Does nothing while Redis is away. */
  async set(context: Context, key: unknown, value: Value): Promise<void> {
    const { engine } = this.operations;
    const text = engine.codec.encode(value);
    const ms = Math.ceil(this.options.maxAge * 1000);
    const budget = this.operations.of(context)?.readSet.budget;
    await engine.tryRedis(
      (redis) => redis.set(this.redisKey(context, key), text, 'PX', ms),
      budget,
    );
  }

  /** No tag covers the value, so a response that reads one is not kept. */
  async get(context: Context, key: unknown): Promise<Value | undefined> {
    const { engine } = this.operations;
    const readSet = this.operations.of(context)?.readSet;
    if (readSet) readSet.waiting++;
    const text = await engine.tryRedis(
      (redis) => redis.get(this.redisKey(context, key)),
      readSet?.budget,
    );
    readSet?.stopWaiting();
    this.operations.forbidKeeping(context);
    return text ? (engine.codec.decode(text) as Value) : undefined;
  }

  private redisKey(context: Context, key: unknown): string {
    const { operations, options } = this;
    return `${operations.engine.namespace}:scratch:${options.name}:${operations.roles.varyKey(context)}${keyText(key)}`;
  }
}
