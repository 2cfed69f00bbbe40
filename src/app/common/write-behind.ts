import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';

const FLUSH_DELAY_MS = 1000;

interface Options<Value> {
  name: string;
  logger: Logger;
  merge: (buffered: Value, next: Value) => Value;
  /** A save that failed may have committed all the same, so its retry has the same `batchId`. */
  save: (batch: ReadonlyMap<string, Value>, batchId: string) => Promise<void>;
}

/** Gathers writes by key, and saves them in one batch a second. */
export class WriteBehind<Value> {
  readonly #options: Options<Value>;
  #buffer = new Map<string, Value>();
  #unconfirmed?: { batch: Map<string, Value>; id: string };
  #timer?: NodeJS.Timeout;
  #flushing = Promise.resolve();

  constructor(options: Options<Value>) {
    this.#options = options;
  }

  add(key: string, value: Value): void {
    const buffered = this.#buffer.get(key);
    this.#buffer.set(key, buffered === undefined ? value : this.#options.merge(buffered, value));
    this.#schedule();
  }

  /** Saves all that was added so far. A failure is logged, and tried again later. */
  flush(): Promise<void> {
    this.#flushing = this.#flushing
      .then(() => this.#saveAll())
      .catch((err: unknown) => {
        this.#options.logger.warn({ err }, `Could not save ${this.#options.name}`);
        this.#schedule();
      });
    return this.#flushing;
  }

  #schedule(): void {
    if (this.#timer) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      void this.flush();
    }, FLUSH_DELAY_MS).unref();
  }

  async #saveAll(): Promise<void> {
    await this.#saveUnconfirmed();
    if (this.#buffer.size === 0) return;
    this.#unconfirmed = { batch: this.#buffer, id: randomUUID() };
    this.#buffer = new Map();
    await this.#saveUnconfirmed();
  }

  async #saveUnconfirmed(): Promise<void> {
    if (!this.#unconfirmed) return;
    await this.#options.save(this.#unconfirmed.batch, this.#unconfirmed.id);
    this.#unconfirmed = undefined;
  }
}
