import {
  getNamedType,
  getNullableType,
  isAbstractType,
  isCompositeType,
  isInputObjectType,
  isListType,
  isNonNullType,
  isRequiredArgument,
  isRequiredInputField,
  isUnionType,
  type GraphQLCompositeType,
  type GraphQLField,
  type GraphQLInputType,
  type GraphQLSchema,
} from 'graphql';
import type { Random } from './random.js';

export interface Operation {
  query: string;
  operationName: string | undefined;
  /** Draws values for its variables. A few are missing, null or of the wrong type. */
  drawVariables(): Record<string, unknown>;
}

const MAX_DEPTH = 4;

/** Draws an operation. Nearly all are valid. */
export function drawOperation(random: Random, schema: GraphQLSchema): Operation {
  const variables: { name: string; type: GraphQLInputType; text: string }[] = [];
  const fragments: { name: string; type: GraphQLCompositeType; text: string }[] = [];
  /** The response key and arguments of each call so far. Calling one again merges their selections. */
  const calls = new Map<string, string[]>();
  let count = 0;

  function variable(type: GraphQLInputType): string {
    const known = variables.filter((one) => String(one.type) === String(type));
    if (known.length > 0 && random.chance(0.5)) return `$${random.pick(known).name}`;
    const name = `v${count++}`;
    // With a default, a nullable variable may stand where null may not.
    const fallback = random.chance(0.3) && literal(type, false);
    const declared = fallback && fallback !== 'null' ? getNullableType(type) : type;
    const text = `$${name}: ${String(declared)}${fallback ? ` = ${fallback}` : ''}`;
    variables.push({ name, type: declared, text });
    return `$${name}`;
  }

  function literal(wrapped: GraphQLInputType, mayVary = true, depth = 0): string {
    if (mayVary && random.chance(0.35)) return variable(wrapped);
    if (!isNonNullType(wrapped) && random.chance(0.08)) return 'null';
    const type = getNullableType(wrapped);
    if (isListType(type)) {
      if (random.chance(0.1)) return literal(getNamedType(type), false, depth);
      return `[${random.several(0, 2, () => literal(type.ofType, mayVary, depth + 1)).join(', ')}]`;
    }
    if (isInputObjectType(type)) {
      const members = membersOf(type, depth).map(
        (member) => `${member.name}: ${literal(member.type, mayVary && !type.isOneOf, depth + 1)}`,
      );
      return `{ ${members.join(', ')} }`;
    }
    if (type.name === 'JSON' && random.chance(0.7)) {
      const inner = () => literal(schema.getType('String') as GraphQLInputType, mayVary);
      return random.pick([
        () => `{ owner: ${inner()} }`,
        () => `[${inner()}, 1]`,
        () => '{ price: 1, name: 1 }',
        () => '{ name: 1, price: 1 }',
      ])();
    }
    const value = leafOf(type.name);
    return ['Size', 'Unit'].includes(type.name) ? String(value) : JSON.stringify(value);
  }

  function membersOf(type: any, depth: number): any[] {
    const all = Object.values<any>(type.getFields());
    if (type.isOneOf) return random.chance(0.04) ? all.slice(0, 2) : [random.pick(all)];
    return all.filter((one) => isRequiredInputField(one) || random.chance(depth > 1 ? 0 : 0.35));
  }

  function leafOf(name: string): any {
    const choices: Record<string, unknown[]> = {
      Int: [0, 1, -2],
      Float: [1, 2.5],
      String: ['', 'a', '1', 'é "b" }'],
      Boolean: [true, false],
      ID: [1, '1', 'x'],
      Size: ['SMALL', 'LARGE'],
      Unit: ['METRE', 'MILE'],
      JSON: [1, '1', true],
      Stamp: [0, 86_400_000],
    };
    return random.pick(choices[name]);
  }

  function value(wrapped: GraphQLInputType, depth = 0): unknown {
    if (random.chance(0.01)) return random.pick([null, 'wrong', 1.5, { extra: 1 }, [[true]]]);
    if (!isNonNullType(wrapped) && random.chance(0.08)) return null;
    const type = getNullableType(wrapped);
    if (isListType(type)) {
      if (random.chance(0.1)) return value(type.ofType, depth);
      return random.several(0, 2, () => value(type.ofType, depth + 1));
    }
    if (isInputObjectType(type)) {
      const members = membersOf(type, depth);
      return Object.fromEntries(members.map((one) => [one.name, value(one.type, depth + 1)]));
    }
    if (type.name === 'JSON' && random.chance(0.6)) {
      return random.pick([{ price: 1, name: 1 }, { name: 1, price: 1 }, [1, { a: null }]]);
    }
    return leafOf(type.name);
  }

  function conditions(): string {
    const boolean = schema.getDirective('skip')!.args[0].type;
    return ['skip', 'include']
      .filter(() => random.chance(0.07))
      .map((name) => ` @${name}(if: ${random.chance(0.6) ? variable(boolean) : literal(boolean)})`)
      .join('');
  }

  function call(field: GraphQLField<unknown, unknown>): string {
    const known = calls.get(field.name) ?? [];
    if (known.length > 0 && random.chance(0.5)) return random.pick(known);
    const args = field.args
      .filter((one) => isRequiredArgument(one) || random.chance(0.7))
      .map((one) => `${one.name}: ${literal(one.type)}`);
    const odd = count < 3 && random.chance(0.1) && ['__proto__', 'constructor', 'then'][count++];
    const alias = odd || (known.length > 0 || random.chance(0.15) ? `k${count++}` : '');
    const text = `${alias && `${alias}: `}${field.name}${args.length > 0 ? `(${args.join(', ')})` : ''}`;
    calls.set(field.name, [...known, text]);
    return text;
  }

  function relativeOf(type: GraphQLCompositeType): GraphQLCompositeType {
    if (isAbstractType(type)) return random.pick([type, ...schema.getPossibleTypes(type)]);
    return random.pick([type, ...type.getInterfaces()]);
  }

  function selection(type: GraphQLCompositeType, depth: number, nesting: number): string {
    if (nesting < 2 && random.chance(isAbstractType(type) ? 0.6 : 0.15)) {
      const on = relativeOf(type);
      if (random.chance(0.5)) {
        const condition = on === type && random.chance(0.5) ? '' : ` on ${on.name}`;
        return `...${condition}${conditions()} ${selectionSet(on, depth, nesting + 1)}`;
      }
      let fragment = fragments.find((one) => one.type === on && random.chance(0.5));
      if (!fragment) {
        const name = `F${count++}`;
        const text = `fragment ${name} on ${on.name} ${selectionSet(on, depth, nesting + 1)}`;
        fragments.push((fragment = { name, type: on, text }));
      }
      return `...${fragment.name}${conditions()}`;
    }
    if (isUnionType(type) || random.chance(0.06)) return `__typename${conditions()}`;
    if (type.name === 'Query' && random.chance(0.02)) {
      return '__type(name: "B") { name kind fields { name } }';
    }
    const field = random.pick(
      Object.values(type.getFields()).filter(
        (one) => depth < MAX_DEPTH || !isCompositeType(getNamedType(one.type)),
      ),
    );
    const named = getNamedType(field.type);
    const inner = isCompositeType(named) ? ` ${selectionSet(named, depth + 1)}` : '';
    return `${call(field)}${conditions()}${inner}`;
  }

  function selectionSet(type: GraphQLCompositeType, depth: number, nesting = 0): string {
    const most = nesting > 0 || depth > 2 ? 2 : 4;
    return `{ ${random.several(1, most, () => selection(type, depth, nesting)).join(' ')} }`;
  }

  const kind = random.chance(0.15) ? 'mutation' : 'query';
  const body = selectionSet(
    kind === 'query' ? schema.getQueryType()! : schema.getMutationType()!,
    1,
  );
  const head = variables.length > 0 ? `(${variables.map(({ text }) => text).join(', ')})` : '';
  const hasOther = random.chance(0.1);
  return {
    query: [
      ...(hasOther ? ['query Other { __typename }'] : []),
      `${kind} Main${head} ${body}`,
      ...fragments.map(({ text }) => text),
    ].join('\n'),
    operationName: hasOther || random.chance(0.5) ? 'Main' : undefined,
    drawVariables: () =>
      Object.fromEntries(
        variables
          .filter(({ type }) => !random.chance(isNonNullType(type) ? 0.01 : 0.25))
          .map(({ name, type }) => [name, value(type)]),
      ),
  };
}
