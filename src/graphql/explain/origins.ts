import { isLeafType } from 'graphql';
import type { Policy } from '../../cache/entry.js';
import type { TagTemplate } from '../../cache/tags.js';
import type { Loader } from '../loader.js';
import type { FieldPlan } from '../policy/plan.js';
import type { Invalidators } from './invalidators.js';
import type { Behaviour } from './probe.js';

type AnyLoader = Loader<never, never, unknown>;

/** Something cached that a field's value is made from: a loader's entries, or a resolver's result. */
export interface Origin {
  readonly name: string;
  readonly loader?: AnyLoader;
  readonly policy: Policy;
  readonly tags: readonly TagTemplate[];
  /** A selected property with a shorter maxAge shortens its life. */
  readonly followsSelection: boolean;
  readonly caveat?: string;
}

/** Works out where each field's value comes from. */
export class Origins {
  private readonly known = new Map<FieldPlan, Origin[]>();
  private readonly loaderTags = new Map<AnyLoader, TagTemplate[]>();

  constructor(
    private readonly loaders: ReadonlyMap<string, AnyLoader>,
    private readonly behaviours: ReadonlyMap<FieldPlan, Behaviour>,
    private readonly invalidators: Invalidators,
  ) {}

  /** Given `rows`, the origins of the object that the field belongs to. */
  of(field: FieldPlan, rows: readonly Origin[]): readonly Origin[] {
    const own = this.ownOf(field);
    if (own.length > 0) return own;
    const { hasResolver, returns, inherits, policy } = field;
    const isProperty = !hasResolver || (isLeafType(returns) && policy.maxAge > 0);
    return rows.map((origin) => {
      if (!isProperty) return { ...origin, followsSelection: false };
      const shortens = origin.followsSelection && !inherits && policy.maxAge < origin.policy.maxAge;
      return shortens ? { ...origin, policy } : origin;
    });
  }

  /** The origins of the objects that a field returns. A list's ids have no say in its rows. */
  rowsOf(field: FieldPlan, origins: readonly Origin[]): readonly Origin[] {
    const { name } = field.returns;
    const ofType = origins.filter(({ loader }) => loader?.options.serves?.includes(name));
    return ofType.length > 0 ? ofType : origins;
  }

  /** Empty for a field that only reads or reshapes its parent. */
  ownOf(field: FieldPlan): readonly Origin[] {
    let origins = this.known.get(field);
    if (!origins) this.known.set(field, (origins = this.find(field)));
    return origins;
  }

  /** A function's tags are known only for the keys that the trial runs asked for. */
  tagsOf(loader: AnyLoader): readonly TagTemplate[] {
    const { tags } = loader.options;
    if (typeof tags !== 'function') return loader.templates;
    let templates = this.loaderTags.get(loader);
    if (!templates) {
      const sampled = [...this.behaviours.values()]
        .flatMap(({ loads }) => loads.get(loader.name)?.keys ?? [])
        .flatMap((key) => tagsOrNone(() => tags(key as never).map(String)));
      const bySource = new Map(
        sampled.map((tag) => this.invalidators.templateOf(tag)).map((one) => [one.source, one]),
      );
      this.loaderTags.set(loader, (templates = [...bySource.values()]));
    }
    return templates;
  }

  private find(field: FieldPlan): Origin[] {
    const seen = this.behaviours.get(field);
    if (!seen) return [];
    const origins = [...this.loaders.values()].flatMap((loader): Origin[] => {
      const isNamed = loader.options.serves?.includes(field.coordinate);
      // That a loader serves the field's type is a guess, for when the resolver could not be followed.
      const isDeclared = isNamed || (!seen.finished && loader.fields.has(field));
      const policy = seen.loads.get(loader.name)?.policy ?? (isDeclared && field.policy);
      if (!policy) return [];
      const caveat =
        typeof loader.options.tags === 'function'
          ? `The tags of loader "${loader.name}" come from a function; these are the ones it gave for sample keys.`
          : undefined;
      const followsSelection = loader.fields.has(field) || !loader.fallback;
      const tags = this.tagsOf(loader);
      return [{ name: loader.name, loader, policy, tags, followsSelection, caveat }];
    });

    const fetches = field.isRoot || seen.waits || !seen.finished || field.tags.length > 0;
    if (seen.usesService || (origins.length === 0 && fetches)) {
      const isKept = seen.undeclaredReads.size === 0 && !seen.forbidsKeeping;
      const policy = isKept ? field.policy : { ...field.policy, maxAge: 0 };
      const tags = field.served ? [] : field.tags;
      origins.push({ name: field.coordinate, policy, tags, followsSelection: true });
    }
    return origins;
  }
}

function tagsOrNone(compute: () => string[]): string[] {
  try {
    return compute();
  } catch {
    // The function has refused a stand-in key.
    return [];
  }
}
