import {
  defaultTypeResolver,
  locatedError,
  OperationTypeNode,
  responsePathAsArray,
  type ExecutionResult,
  type FieldNode,
  type GraphQLAbstractType,
  type GraphQLError,
  type GraphQLFieldResolver,
  type GraphQLObjectType,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  type OperationDefinitionNode,
  type ResponsePath,
} from 'graphql';
import { isThenable } from '../../common/thenable.js';
import { costOfText, ERROR_COST, Budget } from '../limits/cost.js';
import { compile } from './compile.js';
import { close, discard, discardRest, isIterable } from './discard.js';
import type { Values } from './inputs.js';
import { Pace } from './pace.js';
import { Pending } from './pending.js';
import {
  pathOf,
  type Fragments,
  type Plan,
  type PlannedField,
  type Selection,
  type Shape,
} from './plan.js';
import {
  notIterableError,
  nullError,
  runtimeTypeOf,
  serializeError,
  wrongTypeError,
} from './type-errors.js';

export type Resolver = GraphQLFieldResolver<unknown, unknown>;

export interface ExecutionInputs {
  readonly schema: GraphQLSchema;
  readonly operation: OperationDefinitionNode;
  readonly fragments: Fragments;
  readonly plan: Plan;
  readonly variables: Values;
  readonly context: unknown;
  readonly rootValue: unknown;
  readonly fieldResolver: Resolver | undefined;
  readonly cacheControl: unknown;
  readonly maxCost: number;
}

type Method = (...parameters: unknown[]) => unknown;
type Path = ResponsePath | undefined;
/** Absent while no function of the app's has needed it. */
type Info = GraphQLResolveInfo | undefined;

/**
 * One run of a plan. It calls the app's functions in the order that graphql-js does, and gives the
 * same result. A method that completes a value returns it, or a `Pending` for it, or throws.
 */
export class Execution {
  private readonly pace: Pace;
  private readonly budget: Budget;
  private answer: ((result: ExecutionResult) => void) | undefined;
  /** Each error, by the position that it made null. */
  private errors: Map<Path, GraphQLError> | undefined;
  /** Libraries key a request's state on `info.fieldNodes`, so each run has arrays of its own. */
  private readonly fieldNodes: FieldNode[][] = [];

  constructor(private readonly inputs: ExecutionInputs) {
    this.pace = new Pace(inputs.maxCost < Infinity);
    this.budget = new Budget(inputs.maxCost, inputs.operation, () => this.stop());
  }

  run(rootType: GraphQLObjectType): ExecutionResult | Promise<ExecutionResult> {
    const { plan, operation, rootValue } = this.inputs;
    let data: unknown;
    try {
      const selection = plan.rootSelection(rootType, operation.selectionSet);
      data =
        operation.operation === OperationTypeNode.MUTATION
          ? this.executeSerially(selection)
          : this.executeObject(selection, rootValue, undefined);
    } catch (error) {
      return this.fail(error);
    }
    if (!(data instanceof Pending) || this.pace.isStopped) return this.respond(data);
    return new Promise((resolve) => {
      this.answer = resolve;
      data.tell({
        receive: (failed, outcome) => resolve(failed ? this.fail(outcome) : this.respond(outcome)),
      });
    });
  }

  /** Answers at once, whatever is still out. */
  private stop(): void {
    this.pace.isStopped = true;
    this.answer?.(this.respond(null));
  }

  private respond(completed: unknown): ExecutionResult {
    const { refusal } = this.budget;
    if (refusal) {
      // A result with no `data` would tell the client that nothing was written.
      const wrote = this.inputs.operation.operation === OperationTypeNode.MUTATION;
      return wrote ? { errors: [refusal], data: null } : { errors: [refusal] };
    }
    const data = completed as Values | null;
    return this.errors ? { errors: [...this.errors.values()], data } : { data };
  }

  private fail(error: unknown): ExecutionResult {
    this.report(error as GraphQLError, undefined);
    return this.respond(null);
  }

  private executeSerially({ fields, cost }: Selection): unknown {
    const { rootValue } = this.inputs;
    this.budget.spend(cost);
    // What one field has left running gets as far before the next starts as under graphql-js.
    this.pace.isStepwise = true;
    const results = Object.create(null) as Values;
    const andThen = (value: unknown, next: (value: unknown) => unknown) =>
      value instanceof Pending ? value.chain(next) : next(value);
    const execute = (field: PlannedField) =>
      andThen(this.executeField(field, rootValue, undefined), (value) => {
        results[field.key] = value;
        return results;
      });
    return fields.reduce<unknown>((last, field) => andThen(last, () => execute(field)), results);
  }

  private executeObject(selection: Selection, source: unknown, path: Path): unknown {
    this.budget.spend(selection.cost);
    if (this.pace.isFull) return this.executeWhenThereIsRoom(selection, source, path);
    return this.executeFields(selection, source, path);
  }

  private executeWhenThereIsRoom(selection: Selection, source: unknown, path: Path): Pending {
    const pending = new Pending(this.pace);
    this.pace.defer(() => pending.continueWith(() => this.executeFields(selection, source, path)));
    return pending;
  }

  /** `compile` writes out this loop for a selection that recurs. Keep the two alike. */
  private executeFields(selection: Selection, source: unknown, path: Path): unknown {
    const { plan, fieldResolver } = this.inputs;
    if (plan.recurs && !fieldResolver && hasProperties(source) && !selection.hasProtoKey) {
      return (selection.compiled ??= compile(selection))(this, source, path);
    }
    const results = (selection.hasProtoKey ? Object.create(null) : {}) as Values;
    let all: Pending | undefined;
    try {
      for (const field of selection.fields) {
        const value = (results[field.key] = this.executeField(field, source, path));
        if (value instanceof Pending) all = this.waitFor(all, results, field.key, value);
      }
    } catch (error) {
      return this.abandonObject(all, error);
    }
    return all ?? results;
  }

  waitFor(all: Pending | undefined, results: object, key: string | number, part: Pending): Pending {
    return (all ?? new Pending(this.pace, results)).waitFor(key, part);
  }

  /** A non-null field has failed at once. Those before it are waited for, and the rest never start. */
  abandonObject(all: Pending | undefined, error: unknown): Pending {
    if (!all || this.pace.isStopped) throw error;
    all.failure = { error };
    return all;
  }

  executeField(field: PlannedField, source: unknown, parent: Path): unknown {
    const { fieldResolver, variables, context } = this.inputs;
    const resolve = field.definition.resolve ?? fieldResolver;
    const path = pathOf(field, parent);
    try {
      const args = field.coerceArguments?.(variables);
      if (!resolve) {
        const property = hasProperties(source) ? source[field.name] : undefined;
        return this.completeProperty(field, source, path, property, args);
      }
      const info = this.infoOf(field, path);
      const value = resolve(source, args ?? {}, context, info);
      return this.completePosition(field, field.shape, info, path, value);
    } catch (error) {
      return this.handleError(error, field, field.shape, path);
    }
  }

  /** The default resolver, once the property is read. Few properties need an `info`. */
  completeProperty(
    field: PlannedField,
    source: unknown,
    path: ResponsePath,
    property: unknown,
    args?: Values,
  ): unknown {
    const isMethod = typeof property === 'function';
    const info = isMethod || field.checksType ? this.infoOf(field, path) : undefined;
    const value = isMethod
      ? (source as Record<string, Method>)[field.name]!(args ?? {}, this.inputs.context, info)
      : property;
    return this.completePosition(field, field.shape, info, path, value);
  }

  private infoOf(field: PlannedField, path: ResponsePath): GraphQLResolveInfo {
    return {
      fieldName: field.name,
      fieldNodes: (this.fieldNodes[field.id] ??= field.nodes.slice()),
      returnType: field.definition.type,
      parentType: field.parentType,
      path,
      schema: this.inputs.schema,
      fragments: this.inputs.fragments,
      rootValue: this.inputs.rootValue,
      operation: this.inputs.operation,
      variableValues: this.inputs.variables,
      cacheControl: this.inputs.cacheControl,
    } as GraphQLResolveInfo;
  }

  /** Makes this position null if it may be, and otherwise passes the error to its parent. */
  handleError(thrown: unknown, field: PlannedField, shape: Shape, path: Path): null {
    const { budget } = this;
    this.pace.isStepwise = true;
    if (budget.refusal) throw budget.refusal;
    const error = locatedError(thrown, field.nodes, responsePathAsArray(path));
    if (error !== thrown) budget.spend(ERROR_COST);
    if (shape.nonNull) throw error;
    this.report(error, path);
    return null;
  }

  /** An error beneath a position that is null already is left out. */
  private report(error: GraphQLError, path: Path): void {
    const errors = (this.errors ??= new Map());
    for (let above = path; above; above = above.prev) if (errors.has(above)) return;
    if (!errors.has(undefined)) errors.set(path, error);
  }

  /** Completes a field or a list item, which may be a promise. The caller handles what is thrown. */
  private completePosition(
    field: PlannedField,
    shape: Shape,
    info: Info,
    path: Path,
    value: unknown,
  ): unknown {
    const completed = isThenable(value)
      ? this.completeLater(field, shape, info, path, value)
      : this.complete(field, shape, info, path, value);
    return completed instanceof Pending
      ? this.catchLater(field, shape, path, completed)
      : completed;
  }

  // These two are apart so that a value which is ready allocates no closure.

  private completeLater(
    field: PlannedField,
    shape: Shape,
    info: Info,
    path: Path,
    promise: PromiseLike<unknown>,
  ): Pending {
    return Pending.after(this.pace, promise, (value) =>
      this.pace.isStopped ? discard(value, shape) : this.complete(field, shape, info, path, value),
    );
  }

  private catchLater(field: PlannedField, shape: Shape, path: Path, completed: Pending): Pending {
    // Written as the property's value, V8 would allocate it in the old generation.
    const recover = (error: unknown) => this.handleError(error, field, shape, path);
    completed.recover = recover;
    return completed;
  }

  private complete(
    field: PlannedField,
    shape: Shape,
    info: Info,
    path: Path,
    value: unknown,
  ): unknown {
    if (value instanceof Error) throw value;
    if (value == null) {
      if (shape.nonNull) throw nullError(field);
      return null;
    }
    switch (shape.kind) {
      case 'leaf':
        return this.completeLeaf(field, value, shape.of.serialize(value));
      case 'object':
        return this.completeObject(field, shape.of, info, path, value);
      case 'list':
        return this.completeList(field, shape.of, info, path, value);
      case 'abstract':
        return this.completeAbstract(field, shape.of, info!, path, value);
    }
  }

  /** For compiled code, which has no path for a scalar until one is needed. */
  completeScalar(field: PlannedField, parent: Path, value: unknown, serialized: unknown): unknown {
    const leaf = this.completeLeaf(field, value, serialized);
    if (typeof leaf !== 'object' || !(leaf instanceof Pending)) return leaf;
    return this.catchLater(field, field.shape, pathOf(field, parent), leaf);
  }

  private completeLeaf(field: PlannedField, value: unknown, serialized: unknown): unknown {
    if (serialized == null) throw serializeError(field, value, serialized);
    if (typeof serialized === 'string') {
      this.budget.spend(costOfText(serialized) * field.price);
    } else if (typeof serialized === 'object' && isThenable(serialized)) {
      return Pending.after(this.pace, serialized, (settled) => settled);
    }
    return serialized;
  }

  private completeList(field: PlannedField, shape: Shape, info: Info, path: Path, list: unknown) {
    if (!isIterable(list)) throw notIterableError(field);
    const { budget } = this;
    const results: unknown[] = [];
    const items = list[Symbol.iterator]();
    let all: Pending | undefined;
    let isReading = true;
    try {
      for (let step = items.next(); !step.done; step = items.next()) {
        const item = step.value;
        isReading = false;
        const index = results.length;
        const itemPath = { prev: path, key: index, typename: undefined };
        let completed: unknown;
        try {
          completed = this.completePosition(field, shape, info, itemPath, item);
        } catch (error) {
          completed = this.handleError(error, field, shape, itemPath);
        }
        results.push(completed);
        if (completed instanceof Pending) all = this.waitFor(all, results, index, completed);
        budget.spend(field.price);
        isReading = true;
      }
    } catch (error) {
      // A generator that has spent the budget may be endless.
      if (isReading || (budget.refusal && items === (list as unknown))) close(items);
      else discardRest(items, shape);
      throw error;
    }
    return all ?? results;
  }

  private completeAbstract(
    field: PlannedField,
    abstract: GraphQLAbstractType,
    info: GraphQLResolveInfo,
    path: Path,
    value: unknown,
  ): unknown {
    const completeAs = (name: unknown) => {
      const type = runtimeTypeOf(this.inputs.schema, field, abstract, name, value);
      return this.completeObject(field, type, info, path, value);
    };
    const resolveType = abstract.resolveType ?? defaultTypeResolver;
    const name = resolveType(value, this.inputs.context, info, abstract);
    return isThenable(name) ? Pending.after(this.pace, name, completeAs) : completeAs(name);
  }

  private completeObject(
    field: PlannedField,
    type: GraphQLObjectType,
    info: Info,
    path: Path,
    value: unknown,
  ): unknown {
    const selection = this.inputs.plan.selectionOf(field, type);
    if (!type.isTypeOf) return this.executeObject(selection, value, path);
    return this.executeIfOfType(field, selection, info!, path, value);
  }

  private executeIfOfType(
    field: PlannedField,
    selection: Selection,
    info: GraphQLResolveInfo,
    path: Path,
    value: unknown,
  ): unknown {
    const executeIf = (isOfType: unknown) => {
      if (!isOfType) throw wrongTypeError(field, selection.type, value);
      return this.executeObject(selection, value, path);
    };
    const isOfType = selection.type.isTypeOf!(value, this.inputs.context, info);
    return isThenable(isOfType)
      ? Pending.after(this.pace, isOfType, executeIf)
      : executeIf(isOfType);
  }
}

const hasProperties = (value: unknown): value is Values =>
  typeof value === 'object' ? value !== null : typeof value === 'function';
