import { keyText } from '../../common/keys.js';
import { Amended, asError, Unshareable, type Source } from '../../engine/source.js';
import type { Operation, OperationParts } from '../operation.js';
import { LoadContext } from './load-context.js';
import type { LoaderOptions } from './options.js';

/** What a source needs of its loader. */
export interface LoaderDefinition<Context, Key, Value> {
  readonly options: LoaderOptions<Context, Key, Value>;
  readonly retention: number;
  tagsOf(key: Key, context: object): readonly string[];
}

/** A loader as the engine sees it, loading for one operation. */
export class LoaderSource<Context, Key, Value> implements Source<Key> {
  readonly name: string;
  readonly retention: number;
  readonly mergeKey: string | undefined;
  /** A private entry cannot be loaded again with any other request's context. */
  readonly transientArguments: boolean;

  constructor(
    private readonly parts: OperationParts,
    private readonly loader: LoaderDefinition<Context, Key, Value>,
    private readonly operation: Operation,
    private readonly isPrivate: boolean,
    /** Its values go straight to the operation, with no tier in between. */
    private readonly uncached: boolean,
  ) {
    const { options, retention } = loader;
    const { use } = operation;
    this.name = options.name;
    this.retention = retention;
    this.transientArguments = isPrivate;
    // A key may name the caller, and a client found in the async context may show only their rows.
    const mayBeOwn = isPrivate || (use.private && options.scope !== 'PUBLIC');
    const caller = mayBeOwn ? this.callerPart() : '';
    const merges = !('loadOne' in options) && caller !== undefined;
    this.mergeKey = merges ? `${this.name}:${use.varyKey}${caller}` : undefined;
  }

  tagsOf(key: Key): readonly string[] {
    return this.loader.tagsOf(key, this.operation.context);
  }

  capOf(value: unknown): number | undefined {
    if (value === null) return undefined;
    return this.loader.options.expiresAt?.(value as NonNullable<Value>)?.getTime();
  }

  async load(keys: readonly Key[], others: readonly Source<Key>[] = []): Promise<unknown[]> {
    const { operation, isPrivate } = this;
    const { journal, invalidations } = this.parts.engine;
    const [position, sequence] = [journal.position, invalidations.sequence];
    const merged = (others as this[]).map((other) => other.operation);
    const view = new LoadContext(this.name, isPrivate, operation, merged);
    const values = await this.query([...keys], view.context as Context);
    if (view.mixed) throw new Error('The load function went on with the wrong services');
    if (this.uncached) return values;

    // A service may be the request's own DataLoader, which has held the row since the request began.
    const since = view.usedService ? operation.readSet : { sequence, startedAt: Infinity };
    const from = view.usedService ? operation.journalPosition : position;
    const journaled = journal.since(this.loader.options.approximate ? journal.position : from);
    const wrapAll = (wrap: (value: unknown) => unknown) =>
      values.map((value) => (value instanceof Error ? value : wrap(value)));
    if (!journaled || (isPrivate && !operation.use.callerHolds())) {
      return wrapAll((value) => new Unshareable(value));
    }
    if (!view.usedService && journaled.tags.length === 0) return values;
    const amendment = {
      tags: journaled.tags,
      sequence: Math.min(since.sequence, journaled.sequence),
      startedAt: since.startedAt,
      cap: Infinity,
    };
    return wrapAll((value) => new Amended(value, amendment));
  }

  private callerPart(): string | undefined {
    const { callerKey } = this.operation.use;
    if (callerKey === undefined || !this.parts.roles.knowsCaller) return undefined;
    return `${this.isPrivate ? '@' : ' '}${callerKey}`;
  }

  private async query(keys: Key[], context: Context): Promise<unknown[]> {
    const { options } = this.loader;
    if ('loadOne' in options) {
      const loadOne = async (key: Key) => (await options.loadOne(key, context)) ?? null;
      return Promise.all(keys.map((key) => loadOne(key).catch(asError)));
    }
    // The load function may sort its keys.
    const asked = keys.map((key) => keyText(key));
    const rows = await options.load(keys, context);
    if (!Array.isArray(rows)) {
      throw new TypeError(
        `Expected loader "${this.name}" to give an array of rows, but got ${typeof rows}.`,
      );
    }
    const byKey = new Map<string, unknown>();
    for (const row of rows as Value[]) {
      if (row === null || row === undefined) continue;
      const key = keyText(options.keyOf(row));
      if (byKey.has(key)) {
        throw new TypeError(`Expected one row a key from loader "${this.name}", but got several.`);
      }
      byKey.set(key, row);
    }
    const values = asked.map((key) => byKey.get(key) ?? null);
    if (values.includes(null) && new Set([...asked, ...byKey.keys()]).size > new Set(asked).size) {
      this.parts.mistakes.report({
        coordinate: `Loader "${this.name}"`,
        message:
          'gave a row for a key that was not asked for; spell keys as the rows do (case, leading zeros)',
      });
    }
    return values;
  }
}
