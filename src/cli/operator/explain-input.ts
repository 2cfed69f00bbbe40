import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parse, separateOperations, Source, type DocumentNode, type GraphQLSchema } from 'graphql';
import { packageFile } from '../../app/package-file.js';
import type { Cache } from '../../index.js';

interface Subject {
  cache: Cache<object>;
  schema: GraphQLSchema;
  /** Where the schema and the loaders may be written. */
  files: string[];
}

const MAX_FOLDER_DEPTH = 4;

export function readOperations(given: string, from?: string): DocumentNode {
  if (given.includes('{')) return parse(new Source(given, 'operation'));
  if (!/^\w+$/.test(given) || (from === undefined && existsSync(given))) return parseFile(given);
  const file = from ?? String(packageFile('examples/operations.graphql'));
  const named = new Map(Object.entries(separateOperations(parseFile(file))));
  const document = named.get(given);
  if (document) return document;
  throw new Error(
    `${file} has no operation named ${given}. It has: ${[...named.keys()].join(', ')}.`,
  );
}

function parseFile(file: string): DocumentNode {
  if (!existsSync(file)) throw new Error(`There is no file ${file}.`);
  const text = readFileSync(file, 'utf8');
  if (text.includes('\0')) throw new Error(`${file} is not UTF-8 text. Save it as UTF-8.`);
  return parse(new Source(text, file));
}

export async function loadSubject(module: string | undefined): Promise<Subject> {
  if (module === undefined) {
    const { createApp } = await import('../../app/app.js');
    const { cache, schema } = createApp(process.env);
    const folders = [packageFile('schema'), fileURLToPath(new URL('../../app', import.meta.url))];
    const files = folders.flatMap((folder) => sourcesIn(String(folder)));
    return { cache: cache as unknown as Cache<object>, schema, files };
  }

  if (!existsSync(module)) throw new Error(`--module is "${module}"; there is no such file.`);
  const exported: Partial<Subject> & { default?: Partial<Subject> } = await import(
    pathToFileURL(module).href
  );
  const { cache, schema } = exported.cache ? exported : (exported.default ?? {});
  if (typeof cache?.inspect !== 'function' || typeof schema?.getTypeMap !== 'function') {
    throw new Error(`Expected ${module} to export \`cache\`, from createCache, and \`schema\`.`);
  }
  return { cache, schema, files: [relative('.', module), ...sourcesIn(dirname(resolve(module)))] };
}

function sourcesIn(folder: string, depth = MAX_FOLDER_DEPTH): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isFile()) return /\.(graphql|gql|[cm]?[jt]s)$/.test(path) ? relative('.', path) : [];
    const isSkipped = entry.name === 'node_modules' || entry.name.startsWith('.');
    return entry.isDirectory() && !isSkipped && depth > 0 ? sourcesIn(path, depth - 1) : [];
  });
}
