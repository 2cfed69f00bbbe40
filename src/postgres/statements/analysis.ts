import type { Relation } from './definitions.js';
import type { Dependencies } from './dependencies.js';
import type { Split } from './split.js';

/** What a statement may do. Where that is not known, it may. */
export interface Effects {
  /** It hands over data, which an answer could come to depend on. */
  readonly reads: boolean;
  readonly writes: boolean;
  readonly commits: boolean;
  readonly setsSession: 'transient' | 'lasting' | undefined;
  readonly changesCatalog: boolean;
}

export interface Cacheable {
  readonly dependencies: Dependencies;
  readonly split: Split | undefined;
  readonly parameterCount: number;
  /** The parameters that are not compared with keys alone, and so could be read as a time. */
  readonly looseParameters: readonly number[];
}

export interface Analysis extends Effects {
  /** Either this or `reason` is present. */
  readonly cacheable?: Cacheable;
  readonly reason?: string;
  /** It does nothing but call `set_config($1, $2, false)`. */
  readonly onlySets?: boolean;
  readonly isSelect?: boolean;
  readonly unfollowed?: readonly Relation[];
}

export const NO_EFFECTS: Effects = {
  reads: false,
  writes: false,
  commits: false,
  setsSession: undefined,
  changesCatalog: false,
};

export const ANY_EFFECTS: Effects = {
  reads: true,
  writes: true,
  commits: true,
  setsSession: 'lasting',
  changesCatalog: false,
};
