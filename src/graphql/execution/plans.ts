import { Kind, visit, type DocumentNode, type GraphQLSchema } from 'graphql';
import type { Prices } from '../limits/cost.js';
import type { Values } from './inputs.js';
import { Plan, type Fragments } from './plan.js';

/** With its compiled code. */
const BYTES_PER_FIELD = 1500;
/** A larger operation is planned for each run, rather than push all others out of memory. */
const MAX_FIELDS = 5000;

/** An operation's plans: one for each outcome of its `@skip` and `@include` conditions. */
export class Plans {
  private readonly byOutcome = new Map<string, Plan>();
  private readonly conditions: readonly string[];
  private fields = 0;
  /** How many fields the last call of `onResize` allowed for. */
  private room = 0;

  constructor(
    private readonly schema: GraphQLSchema,
    document: DocumentNode,
    private readonly fragments: Fragments,
    private readonly prices: Prices,
    private readonly onResize: (bytes: number) => void,
  ) {
    this.conditions = conditionsOf(document);
  }

  planFor(variables: Values): Plan {
    let outcome = '';
    for (const name of this.conditions) outcome += `${conditionOf(variables, name)} `;
    let plan = this.byOutcome.get(outcome);
    if (!plan) {
      const given = this.conditions
        .map((name) => [name, conditionOf(variables, name)] as const)
        .filter(([, value]) => value !== undefined);
      const grow = (fields: number) => this.grow(fields);
      plan = new Plan(this.schema, this.fragments, Object.fromEntries(given), this.prices, grow);
      this.byOutcome.set(outcome, plan);
      this.grow(1 + given.length);
    }
    return plan;
  }

  private grow(fields: number): void {
    if ((this.fields += fields) <= this.room) return;
    if (this.fields <= MAX_FIELDS) {
      this.room = Math.min(Math.ceil(this.fields * 1.5), MAX_FIELDS);
      return this.onResize(this.room * BYTES_PER_FIELD);
    }
    // Runs that are under way keep their plan, and later ones start afresh.
    this.byOutcome.clear();
    this.fields = 0;
  }
}

/** The names of the variables that conditions read. */
function conditionsOf(document: DocumentNode): string[] {
  const names = new Set<string>();
  visit(document, {
    Directive({ name, arguments: given = [] }) {
      if (name.value !== 'skip' && name.value !== 'include') return;
      for (const { value } of given) if (value.kind === Kind.VARIABLE) names.add(value.name.value);
    },
  });
  return [...names];
}

/** Another operation of the document may use the same name for a value of any type. */
function conditionOf(variables: Values, name: string): boolean | null | undefined {
  const value = variables[name];
  return typeof value === 'boolean' || value === null ? value : undefined;
}
