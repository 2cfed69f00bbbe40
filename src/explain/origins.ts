import { isLeafType } from 'graphql';
import type { Policy } from '../engine/entry.js';
import type { TagTemplate } from '../common/tags.js';
import type { AnyLoader } from '../graphql/loaders/loader.js';
import type { FieldPlan } from '../graphql/policy/plan.js';
import type { Behaviour } from './probe.js';

/** Something cached that a field's value is made from: a loader's entries, or a resolver's result. */
export interface Origin {
  readonly name: string;
  readonly loader?: AnyLoader;
  readonly policy: Policy;
  readonly tags: readonly TagTemplate[];
  /** A selected property with a shorter maxAge shortens its life. */
  readonly followsSelection: boolean;
  /** It decides which objects the field returns, and has no say in what they hold. */
  readonly picks?: boolean;
}

/** Works out where each field's value comes from. */
export class Origins {
  private readonly loaderTags = new Map<AnyLoader, TagTemplate[]>();

  constructor(
    private readonly loaders: ReadonlyMap<string, AnyLoader>,
    private readonly behaviours: ReadonlyMap<FieldPlan, Behaviour>,
  ) {}

  /** Given the field's policy at one place, and `rows`, the origins of the object that has it. */
  of(field: FieldPlan, policy: Policy, rows: readonly Origin[]): readonly Origin[] {
    const seen = this.behaviours.get(field);
    const own = seen ? this.ownOf(field, policy, seen) : [];
    const { coordinate, hasResolver, returns, inherits } = field;
    if (seen?.usesService || own.some(({ loader }) => loader)) {
      // A reference is as old as the row that holds its key, unless a loader is there for the field.
      const isNamed = own.some(({ loader }) => loader?.options.serves?.includes(coordinate));
      if (isNamed || isLeafType(returns)) return own;
      return [...own, ...rows.map((origin) => ({ ...origin, picks: true }))];
    }

    const isProperty = !hasResolver || (isLeafType(returns) && policy.maxAge > 0 && !seen?.waits);
    const fromParent = rows.map((origin) => {
      if (!isProperty) return { ...origin, followsSelection: false };
      const shortens = origin.followsSelection && !inherits && policy.maxAge < origin.policy.maxAge;
      return shortens ? { ...origin, policy } : origin;
    });
    return [...own, ...fromParent];
  }

  /** The origins of the objects that a field returns. A list's ids have no say in its rows. */
  rowsOf(field: FieldPlan, origins: readonly Origin[]): readonly Origin[] {
    const { name } = field.returns;
    const holding = origins.filter(({ picks }) => !picks);
    const servesType = ({ loader }: Origin) => loader?.options.serves?.includes(name);
    return holding.some(servesType)
      ? holding.filter((origin) => servesType(origin) || !origin.loader)
      : holding;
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
      const distinct = [...new Set(sampled)];
      templates = distinct.map((tag) => ({ source: tag, literals: [tag], names: [] }));
      this.loaderTags.set(loader, templates);
    }
    return templates;
  }

  /** Empty for a field that only reads or reshapes its parent. */
  private ownOf(field: FieldPlan, policy: Policy, seen: Behaviour): Origin[] {
    const origins = [...this.loaders.values()].flatMap((loader): Origin[] => {
      const { name, options, fields, fallback } = loader;
      const isNamed = options.serves?.includes(field.coordinate);
      // That a loader serves the field's type is a guess, for when the resolver could not be followed.
      const isDeclared = isNamed || (!seen.finished && !seen.usesService && fields.has(field));
      const used = seen.loads.get(name)?.policy ?? (isDeclared && field.policy);
      if (!used) return [];
      const servesType = options.serves?.some((coordinate) => !coordinate.includes('.')) ?? false;
      const followsSelection = fields.has(field) || !fallback || servesType;
      return [{ name, loader, policy: used, tags: this.tagsOf(loader), followsSelection }];
    });

    const fetches = field.isRoot || seen.waits || !seen.finished || field.tags.length > 0;
    if (seen.usesService || (origins.length === 0 && fetches)) {
      origins.push({ name: field.coordinate, policy, tags: field.tags, followsSelection: true });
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
