import DataLoader from 'dataloader';
import type { Entry } from '../engine/entry.js';
import type { ReadSet } from '../engine/read-set.js';
import type { Reader } from '../engine/reader.js';
import { rethrow, type Lookup, type Source } from '../engine/source.js';

const cacheKeyFn = ({ key, policy, newerThan }: Lookup) =>
  `${policy.maxAge} ${policy.staleWhileRevalidate} ${policy.staleIfError} ${newerThan} ${key}`;

/** One operation's DataLoaders, which gather the reads of a tick into one batch for each source. */
export class Batches {
  private readonly loaders = new Map<string, DataLoader<Lookup, unknown, string>>();

  constructor(
    private readonly reader: Reader,
    private readonly readSet: ReadSet,
    private readonly take: (entry: Entry) => unknown,
    /** Off where code may write between two reads of a key. */
    private readonly remembers: boolean,
  ) {}

  /** Reads through the tiers. */
  read<Key>(name: string, lookup: Lookup<Key>, createSource: () => Source<Key>): Promise<unknown> {
    return this.batch(name, lookup, createSource, (source, lookups) =>
      this.reader.read(source, lookups, this.readSet, this.take),
    );
  }

  /** Reads from the source alone. */
  bypass<Key>(
    name: string,
    lookup: Lookup<Key>,
    createSource: () => Source<Key>,
  ): Promise<unknown> {
    this.readSet.bypassed = true;
    this.readSet.forbidKeeping();
    return this.batch(`bypass ${name}`, lookup, createSource, (source, lookups) =>
      source.load(lookups.map(({ argument }) => argument)),
    );
  }

  private batch<Key>(
    name: string,
    lookup: Lookup<Key>,
    createSource: () => Source<Key>,
    load: (source: Source<Key>, lookups: readonly Lookup<Key>[]) => Promise<readonly unknown[]>,
  ): Promise<unknown> {
    let loader = this.loaders.get(name);
    if (!loader) {
      const source = createSource();
      const dispatch = (lookups: readonly Lookup[]) => {
        if (!this.remembers) loader?.clearAll();
        return load(source, lookups as Lookup<Key>[]);
      };
      this.loaders.set(name, (loader = new DataLoader(dispatch, { cacheKeyFn })));
    }
    return loader.load(lookup).catch(rethrow);
  }
}
