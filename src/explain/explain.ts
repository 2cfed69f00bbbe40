import {
  Kind,
  NoUnusedFragmentsRule,
  OperationTypeNode,
  specifiedRules,
  validate,
  type DocumentNode,
  type OperationDefinitionNode,
} from 'graphql';
import { worstStalenessMs, type CdnKind } from '../cdn/timing.js';
import type { AnyLoader } from '../graphql/loaders/loader.js';
import type { FollowedTable } from '../postgres/follow-table.js';
import { reachableFields, type FieldPlan, type SchemaPlan } from '../graphql/policy/plan.js';
import { findMistakes } from './check.js';
import { describeUse } from './describe.js';
import { Invalidators } from './invalidators.js';
import { Locator } from './locator.js';
import { Origins } from './origins.js';
import type { Behaviour } from './probe.js';
import type { Explanation, OperationReport } from './report.js';
import { Uses, type Use } from './uses.js';

export interface ExplainOptions {
  /** A document whose operations are explained too. */
  operations?: DocumentNode;
  /** The CDN to assume, in place of the cache's own, set up to keep `vary` values apart. */
  cdn?: CdnKind;
  /** Tags that your code passes to `cache.invalidate`, such as `price:{id}`. */
  invalidated?: readonly string[];
  /** Files in which to look for a mistake's line, when its SDL does not name a file. */
  files?: readonly string[];
}

/** All that `explain` knows of a cache. */
export interface ExplainParts {
  readonly plan: SchemaPlan;
  readonly loaders: ReadonlyMap<string, AnyLoader>;
  readonly tables: readonly FollowedTable[];
  /** The tags of the option `invalidated`. */
  readonly invalidated: readonly string[];
  readonly knowsCaller: boolean;
  readonly hasPool: boolean;
  readonly cdn: CdnKind | undefined;
  /** Whether a shared cache can tell apart the answers for different `vary` values. */
  readonly sharesVariants: boolean;
  /** Runs a field's resolver on stand-in data. */
  readonly probe: (field: FieldPlan) => Promise<Behaviour>;
}

export async function explainPlan(
  parts: ExplainParts,
  options: ExplainOptions,
): Promise<Explanation> {
  const { plan, loaders, knowsCaller } = parts;
  const document = options.operations ?? { kind: Kind.DOCUMENT, definitions: [] };
  const rules = specifiedRules.filter((rule) => rule !== NoUnusedFragmentsRule);
  const [invalid] = validate(plan.schema, document, rules);
  if (invalid) throw invalid;

  const behaviours = await probeAll(parts);
  const invalidated = [...parts.invalidated, ...(options.invalidated ?? [])];
  const invalidators = new Invalidators(plan, parts.tables, invalidated);
  const origins = new Origins(loaders, behaviours);
  const uses = new Uses(plan, origins, behaviours);
  const locator = new Locator(options.files ?? []);

  const cdn = options.cdn ?? parts.cdn;
  const isShareable = options.cdn || parts.sharesVariants;

  /** How long a CDN shows a tagged value after a write, in a response with all of these fields. */
  function purgeMsOf(selected: readonly Use[]): number | undefined {
    const isHeld = selected.every((use) => !use.private && use.policy.maxAge > 0);
    if (!isShareable || !isHeld) return undefined;
    // Front Door's figure allows for two of its tiers each keeping the response in turn.
    if (cdn?.provider === 'front-door') return worstStalenessMs(cdn);
    const lives = selected.map(({ policy }) => policy.maxAge + policy.staleWhileRevalidate);
    return Math.min(worstStalenessMs(cdn), ...lives);
  }

  function describeOperation(node: OperationDefinitionNode): OperationReport {
    const isQuery = node.operation === OperationTypeNode.QUERY;
    const selected = isQuery ? uses.inOperation(document, node) : [];
    const isPrivate = !isQuery || selected.some((use) => use.private);
    const pieces = selected.flatMap((use) => [use, ...use.origins]);
    const isKept = pieces.length > 0 && (!isPrivate || knowsCaller);
    const maxAge = isKept ? Math.min(...pieces.map(({ policy }) => policy.maxAge)) : 0;
    const purgeMs = maxAge > 0 ? purgeMsOf(selected) : undefined;
    return {
      name: node.name?.value ?? '',
      type: node.operation,
      maxAge: maxAge / 1000,
      scope: isPrivate ? 'PRIVATE' : 'PUBLIC',
      fields: selected.map((use) => describeUse(use, invalidators, purgeMs)),
    };
  }

  return {
    cdn: cdn?.provider ?? null,
    hasPool: parts.hasPool,
    fields: uses.inSchema().map((use) => describeUse(use, invalidators, purgeMsOf([use]))),
    operations: document.definitions
      .filter((node) => node.kind === Kind.OPERATION_DEFINITION)
      .map(describeOperation),
    mistakes: findMistakes({ loaders, plan, origins, invalidators, behaviours, locator }),
    unseen: [...behaviours].flatMap(([{ coordinate }, { finished, failure }]) =>
      finished || !failure ? [] : { coordinate, reason: failure },
    ),
  };
}

async function probeAll({ plan, probe }: ExplainParts): Promise<Map<FieldPlan, Behaviour>> {
  const mutation = plan.schema.getMutationType();
  const readable = [...reachableFields(plan, ({ parent }) => parent !== mutation)];
  const fields = readable.filter((field) => field.hasResolver);
  return new Map(
    await Promise.all(fields.map(async (field) => [field, await probe(field)] as const)),
  );
}
