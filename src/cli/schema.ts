import { makeExecutableSchema } from '@graphql-tools/schema';
import { printSchema } from 'graphql';
import { tables } from '../app/tables.js';
import { readTypeDefs } from '../app/type-defs.js';

export function printSchemaOrTriggers({ triggers }: { triggers?: boolean }): void {
  if (triggers) console.log(tables.map((table) => table.sql).join('\n'));
  else console.log(printSchema(makeExecutableSchema({ typeDefs: readTypeDefs() })));
}
