import type { FuncCall, Node, TypeCast } from 'libpg-query';
import type { Definitions, Routine } from './definitions.js';
import { columnOf } from './facts.js';
import { findColumn, findRange, type Column, type Scope } from './scope.js';
import { affectsAnswers } from './session.js';
import { as, namesOf, typeOf, withoutCasts } from './syntax.js';
import { MAY_NAME_THE_TIME, mayNameTheTime } from './values.js';

const words = (text: string) => new Set(text.trim().split(/\s+/));

/** Nodes that only combine what is inside them. */
const PLAIN_NODES = words(`
  A_ArrayExpr A_Indices A_Star BooleanTest BoolExpr CaseExpr CaseWhen CoalesceExpr CollateClause
  GroupingFunc GroupingSet Integer List MinMaxExpr NamedArgExpr NullTest ParamRef ResTarget RowExpr
  String WindowDef`);

/** Postgres does not call these immutable only because of settings that are part of every key. */
const STEADY_FUNCTIONS = words(`
  array_to_json array_to_string concat concat_ws date_part date_trunc extract format generate_series
  json_agg json_build_array json_build_object json_object_agg jsonb_agg jsonb_build_array
  jsonb_build_object jsonb_object_agg length make_timestamptz overlaps phraseto_tsquery
  plainto_tsquery quote_literal quote_nullable row_to_json timezone to_char to_json to_jsonb
  to_number to_timestamp to_date to_tsquery to_tsvector ts_headline websearch_to_tsquery`);

const CLOCK_FUNCTIONS = words(`
  age clock_timestamp now statement_timestamp timeofday transaction_timestamp`);
const TIME_FUNCTIONS = words('date_trunc timezone to_date to_timestamp');
const SYSTEM_COLUMNS = words('cmax cmin ctid tableoid xmax xmin');
const WRITES = words('DeleteStmt InsertStmt MergeStmt UpdateStmt');

const READS_THE_CLOCK = 'It reads the clock.';

/** Notes what keeps a statement from being cached, and what it may do besides reading. */
export class Hazards {
  /** The first that was found, in plain words. It never holds a value. */
  reason: string | undefined;
  writes = false;
  /** `transient` is a change that ends with its transaction, or that no cached answer depends on. */
  setsSession: 'transient' | 'lasting' | undefined;

  constructor(private readonly definitions: Definitions) {}

  refuse(reason: string): void {
    this.reason ??= reason;
  }

  set(setting: string | undefined, local: boolean): void {
    const lasting = !local && (setting === undefined || affectsAnswers(setting));
    this.setsSession = lasting ? 'lasting' : (this.setsSession ?? 'transient');
  }

  /** Looks at one node of an expression. It returns true if what is inside needs a look too. */
  inspect(node: Node, scope: Scope): boolean {
    if ('A_Const' in node) {
      if (mayNameTheTime(node.A_Const.sval?.sval ?? '')) this.refuse(MAY_NAME_THE_TIME);
      return false;
    }
    if ('ColumnRef' in node) this.reference(namesOf(node.ColumnRef.fields), scope);
    else if ('FuncCall' in node) this.call(node.FuncCall, scope);
    else if ('TypeCast' in node) this.cast(node.TypeCast, scope);
    else if ('A_Expr' in node) this.operator(node.A_Expr.name);
    else if ('SubLink' in node) this.operator(node.SubLink.operName);
    else if ('SortBy' in node) this.operator(node.SortBy.useOp);
    else if ('A_Indirection' in node) {
      for (const name of namesOf(node.A_Indirection.indirection)) this.fieldOrCall(name);
    } else if ('SQLValueFunction' in node) {
      const isClock = /DATE|TIME/.test(node.SQLValueFunction.op ?? '');
      this.refuse(isClock ? READS_THE_CLOCK : 'It asks about its connection.');
    } else if (WRITES.has(typeOf(node))) {
      this.writes = true;
      this.refuse('It writes.');
    } else if (!PLAIN_NODES.has(typeOf(node))) {
      this.refuse(`It uses syntax that the cache does not analyse (${typeOf(node)}).`);
    }
    return true;
  }

  private reference(name: string[], scope: Scope): void {
    const last = name.at(-1) ?? '';
    const column = findColumn(scope, name);
    if (column) return this.column(column);
    if (SYSTEM_COLUMNS.has(last)) return this.refuse(`It reads the system column ${last}.`);
    if (name.length > 1) this.fieldOrCall(last);
    const table = last === '*' ? name.slice(0, -1) : name;
    const row = table.length > 0 ? findRange(scope, table) : scope.row;
    for (const field of row?.fields ?? []) this.column(field.column);
  }

  private column({ type }: Column): void {
    if (type?.understood === false) this.refuse(`It reads a column of the type ${type.name}.`);
  }

  /** Postgres takes `row.name` for `name(row)` if there is no such column. */
  private fieldOrCall(name: string): void {
    this.routines(this.definitions.functionsNamed([name]), `${name}()`);
  }

  private call({ funcname, args = [] }: FuncCall, scope: Scope): void {
    const name = namesOf(funcname);
    const last = name.at(-1) ?? '';
    let candidates = this.definitions.functionsNamed(name);
    if (candidates.length === 0) {
      // It may have been made a moment ago, and may do anything.
      candidates = [{ schema: '', name: last, builtIn: false, pure: false, volatile: true }];
    } else if (last === 'set_config') {
      const [setting, , local] = args.map((arg) => as('A_Const', withoutCasts(arg)));
      this.set(setting?.sval?.sval, local?.boolval?.boolval === true);
    } else if (last === 'date' && this.isTime(args[0], scope)) {
      candidates = candidates.filter(({ builtIn }) => !builtIn);
    }
    this.routines(candidates, `${last}()`);
  }

  private operator(parts: Node[] | undefined): void {
    const name = namesOf(parts);
    this.routines(this.definitions.operatorsNamed(name), `the operator ${name.at(-1)}`);
  }

  private routines(candidates: readonly Routine[], label: string): void {
    for (const { name, builtIn, pure, volatile } of candidates) {
      if (pure || (builtIn && STEADY_FUNCTIONS.has(name))) continue;
      if (builtIn) {
        const changing = `It calls ${label}, whose result can change while the tables do not.`;
        this.refuse(CLOCK_FUNCTIONS.has(name) ? READS_THE_CLOCK : changing);
        continue;
      }
      this.refuse(`It calls ${label}, and the cache cannot see what that reads.`);
      if (volatile) {
        this.writes = true;
        this.set(undefined, false);
      }
    }
  }

  private cast({ typeName, arg }: TypeCast, scope: Scope): void {
    const name = namesOf(typeName?.names);
    const { understood, domain, temporal } = this.definitions.typeNamed(name);
    if (!understood || domain) this.refuse(`It casts to the type ${name.at(-1)}.`);
    else if (temporal && !this.isTime(arg, scope)) {
      this.refuse('It turns stored or computed text into a time, and that text could be "now".');
    }
  }

  /** Whether it is a time already, or is text that is checked for words such as "now". */
  private isTime(node: Node | undefined, scope: Scope): boolean {
    const value = withoutCasts(node);
    if (as('A_Const', value) ?? as('ParamRef', value)) return true;
    const call = namesOf(as('FuncCall', value)?.funcname).at(-1) ?? '';
    return TIME_FUNCTIONS.has(call) || columnOf(value, scope)?.type?.temporal === true;
  }
}
