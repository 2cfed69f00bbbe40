import {
  defaultFieldResolver,
  getNamedType,
  isIntrospectionType,
  isLeafType,
  isObjectType,
  type DocumentNode,
  type GraphQLField,
  type GraphQLSchema,
} from 'graphql';
import { compileQuery, isCompiledQuery, type CompiledQuery } from 'graphql-jit';
import { isThenable, type Resolver } from '../fields/resolution.js';

type Field = GraphQLField<unknown, unknown>;

/**
 * Compiled code takes a property as it is, while GraphQL lets it be a method or a promise. So only
 * the scalars that have been seen to be plain are compiled that way.
 */
export class Compiler {
  private readonly isPlain = new Map<Field, boolean>();
  private readonly fields: readonly Field[];

  constructor(private readonly schema: GraphQLSchema) {
    this.fields = Object.values(schema.getTypeMap())
      .filter(isObjectType)
      .filter((type) => !isIntrospectionType(type))
      .flatMap((type) => Object.values(type.getFields()));
  }

  readonly resolveProperty: Resolver = (parent, args, context, info) => {
    const property = (parent as Record<string, unknown> | undefined)?.[info.fieldName];
    const field = info.parentType.getFields()[info.fieldName] as Field;
    if (typeof property === 'function' || isThenable(property)) {
      this.isPlain.set(field, false);
      return typeof property === 'function'
        ? defaultFieldResolver(parent, args, context, info)
        : property;
    }
    if (!this.isPlain.has(field)) this.isPlain.set(field, isLeafType(getNamedType(field.type)));
    return property;
  };

  compile(document: DocumentNode, operationName: string | undefined): CompiledQuery | undefined {
    const doubtful = this.fields.filter((field) => !field.resolve && !this.isPlain.get(field));
    for (const field of doubtful) field.resolve = this.resolveProperty as Field['resolve'];
    try {
      const compiled = compileQuery(this.schema, document, operationName);
      return isCompiledQuery(compiled) ? compiled : undefined;
    } finally {
      for (const field of doubtful) field.resolve = undefined;
    }
  }
}
