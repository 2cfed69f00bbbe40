// What a condition proves about the rows that pass it. Every fact is of the form "this equals that",
// which a NULL never satisfies. So a row that fails a fact cannot pass by way of an outer join.
import type { A_Expr, Node } from 'libpg-query';
import type { Definitions, Family } from './definitions.js';
import { findColumn, type Column, type Scope } from './scope.js';
import { as, conjunctsOf, namesOf, withoutCasts } from './syntax.js';
import type { Operand, ValueList } from './values.js';

export interface Match {
  readonly column: Column;
  readonly list: ValueList;
}

/** At least one of these columns holds one of its values. */
export type Choice = readonly Match[];
export type Fact = { readonly equal: readonly [Column, Column] } | { readonly anyOf: Choice };

export class FactFinder {
  /** Each comparison that gave a list, by its node. */
  readonly matches = new Map<A_Expr, Match>();
  /** Each literal, or mention of a parameter, that is in a list. */
  readonly listed = new Map<Node | undefined, Family>();

  constructor(private readonly definitions: Definitions) {}

  factsOf(condition: Node | undefined, scope: Scope): Fact[] {
    return conjunctsOf(condition).flatMap((part) => {
      const comparison = as('A_Expr', part);
      if (comparison) return this.compared(comparison, scope);
      const { boolop, args = [] } = as('BoolExpr', part) ?? {};
      return boolop === 'OR_EXPR' ? eitherOf(args.map((arg) => this.factsOf(arg, scope))) : [];
    });
  }

  private compared(comparison: A_Expr, scope: Scope): Fact[] {
    const { kind, name, lexpr, rexpr } = comparison;
    if (namesOf(name).join() !== '=') return [];
    const [left, right] = [columnOf(lexpr, scope), columnOf(rexpr, scope)];
    if (kind === 'AEXPR_OP' && left && right) return equality(left, right);

    let match: Match | undefined;
    if (kind === 'AEXPR_OP') match = this.match(left ?? right, [left ? rexpr : lexpr]);
    else if (kind === 'AEXPR_IN') match = this.match(left, as('List', rexpr)?.items);
    else if (kind === 'AEXPR_OP_ANY') {
      const elements = as('A_ArrayExpr', rexpr)?.elements;
      match = elements ? this.match(left, elements) : this.match(left, [rexpr], true);
    }
    if (!match) return [];
    this.matches.set(comparison, match);
    return [{ anyOf: [match] }];
  }

  private match(
    column: Column | undefined,
    nodes: readonly (Node | undefined)[] | undefined,
    array = false,
  ): Match | undefined {
    const family = column?.family;
    if (!family || !nodes) return undefined;
    const operands = nodes.map((node) => this.operand(node, family, array, true));
    if (!operands.every((operand) => operand !== undefined)) return undefined;
    for (const node of nodes) this.listed.set(withoutCasts(node), family);
    return { column, list: { family, operands, array } };
  }

  /** A literal or a parameter, under no cast that could change it. */
  private operand(
    node: Node | undefined,
    family: Family,
    array: boolean,
    outermost: boolean,
  ): Operand | undefined {
    const cast = as('TypeCast', node);
    if (cast) {
      const { names, typmods, arrayBounds } = cast.typeName ?? {};
      const target = this.definitions.typeNamed(namesOf(names)).family;
      const keepsValue = target === family || (target === 'text' && !outermost);
      if (!keepsValue || typmods || Boolean(arrayBounds) !== array) return undefined;
      return this.operand(cast.arg, family, array, false);
    }
    const parameter = as('ParamRef', node)?.number;
    if (parameter) return { parameter };
    const { sval, ival, fval, boolval } = as('A_Const', node) ?? {};
    if (sval) return { literal: sval.sval ?? '' };
    if (family === 'integer' && (ival ?? fval))
      return { literal: fval?.fval ?? `${ival?.ival ?? 0}` };
    if (family === 'boolean' && boolval) return { literal: `${boolval.boolval ?? false}` };
    return undefined;
  }
}

export function columnOf(node: Node | undefined, scope: Scope): Column | undefined {
  const fields = as('ColumnRef', node)?.fields;
  return fields && findColumn(scope, namesOf(fields));
}

export const equality = (left?: Column, right?: Column): Fact[] =>
  left?.family && left.family === right?.family ? [{ equal: [left, right] }] : [];

/** Restates each choice in terms of `columns`, where the equalities allow it. */
export function choicesOn(columns: readonly Column[], facts: readonly Fact[]): Choice[] {
  const equals = equalsUnder(facts);
  const among = (column: Column) => columns.filter((other) => equals(column).has(other));
  return facts.flatMap((fact): Choice[] => {
    if (!('anyOf' in fact)) return [];
    const [only, ...others] = fact.anyOf;
    if (only && others.length === 0) {
      return among(only.column).map((column) => [{ column, list: only.list }]);
    }
    const choice = fact.anyOf.map(({ column, list }) => ({ column: among(column)[0], list }));
    return choice.every((match): match is Match => match.column !== undefined) ? [choice] : [];
  });
}

export const asFacts = (choices: readonly Choice[]): Fact[] => choices.map((anyOf) => ({ anyOf }));

function equalsUnder(facts: readonly Fact[]): (column: Column) => Set<Column> {
  const classes = new Map<Column, Set<Column>>();
  const classOf = (column: Column) => classes.get(column) ?? new Set([column]);
  for (const fact of facts) {
    if (!('equal' in fact)) continue;
    const merged = new Set(fact.equal.flatMap((column) => [...classOf(column)]));
    for (const column of merged) classes.set(column, merged);
  }
  return classOf;
}

/** What holds if one of the branches does: a choice from each, on one column where that can be. */
function eitherOf(branches: readonly Fact[][]): Fact[] {
  const choices = branches.map((facts) => facts.flatMap((f) => ('anyOf' in f ? [f.anyOf] : [])));
  if (choices.some((own) => own.length === 0)) return [];
  return (choices[0] ?? []).map(([first]) => {
    const isAlike = (choice: Choice) => choice.every(({ column }) => column === first?.column);
    return { anyOf: choices.flatMap((own) => own.find(isAlike) ?? own[0] ?? []) };
  });
}
