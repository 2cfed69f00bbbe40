import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import {
  concatAST,
  parse,
  separateOperations,
  Source,
  type DocumentNode,
  type GraphQLSchema,
} from 'graphql';
import { packageFile } from '../../app/package-file.js';
import type { Cache } from '../../index.js';

interface Subject {
  cache: Cache<object>;
  schema: GraphQLSchema;
  /** Where the schema, the loaders and the overrides may be written. */
  files: string[];
}

const MAX_FOLDER_DEPTH = 4;
const SOURCE_FILE = /\.(graphqls?|gql|[cm]?[jt]s)$/;

const isFile = (path: string) => existsSync(path) && statSync(path).isFile();

/** Files and texts make one document, from which any names pick operations. */
export function readOperations(given: readonly string[], hasExamples: boolean): DocumentNode {
  const words = given.map((word) => word.trim());
  const names = words.filter((word) => /^\w+$/.test(word) && !isFile(word));
  const sources = words.filter((word) => !names.includes(word));
  if (sources.length === 0) {
    if (!hasExamples) throw new Error(`Give the file that holds the operation ${names[0]} too.`);
    sources.push(String(packageFile('examples/operations.graphql')));
  }
  const document = concatAST(sources.map(parseSource));
  if (names.length === 0) return document;

  const named = new Map(Object.entries(separateOperations(document)));
  const definitions = names.flatMap((name) => {
    const found = named.get(name);
    if (found) return found.definitions;
    throw new Error(`No operation is named ${name}. There are: ${[...named.keys()].join(', ')}.`);
  });
  return { ...document, definitions: [...new Set(definitions)] };
}

function parseSource(given: string): DocumentNode {
  if (!isFile(given)) {
    if (given.includes('{')) return parse(new Source(given, 'operation'));
    throw new Error(`There is no file "${given}".`);
  }
  const text = readFileSync(given, 'utf8');
  if (text.includes('\0')) throw new Error(`${given} is not UTF-8 text. Save it as UTF-8.`);
  return parse(new Source(text, given));
}

export async function loadDemo(): Promise<Subject> {
  const { createApp } = await import('../../app/app.js');
  const { cache, schema } = createApp(process.env);
  const folders = [packageFile('schema'), fileURLToPath(new URL('../../app', import.meta.url))];
  const files = ['.env']
    .filter(isFile)
    .concat(folders.map(String).flatMap((one) => sourcesIn(one)));
  return { cache: cache as unknown as Cache<object>, schema, files };
}

export async function loadModule(module: string): Promise<Subject> {
  if (!isFile(module)) throw new Error(`--module is "${module}"; there is no such file.`);
  const stuck = once(process, 'beforeExit').then(() => {
    throw new Error(
      `${module} waits for a connection, and explain opens none. Export \`cache\` and \`schema\` from a module that starts nothing.`,
    );
  });
  const exported: Partial<Subject> & { default?: Partial<Subject> } = await Promise.race([
    import(pathToFileURL(module).href).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ERR_UNKNOWN_FILE_EXTENSION') throw error;
      throw new Error(
        `Node cannot import ${module}. Compile it, or set NODE_OPTIONS=--import=tsx.`,
      );
    }),
    stuck,
  ]);
  const { cache, schema: given } = exported.cache ? exported : (exported.default ?? {});
  // NestJS builds its schema asynchronously, and CommonJS cannot await it before it exports.
  const schema = await Promise.race([Promise.resolve(given), stuck]);
  if (typeof cache?.inspect !== 'function' || typeof schema?.getTypeMap !== 'function') {
    throw new Error(`Expected ${module} to export \`cache\`, from createCache, and \`schema\`.`);
  }
  const files = new Set([relative('.', module), ...sourcesIn(dirname(module))]);
  return { cache, schema, files: [...files] };
}

function sourcesIn(folder: string, depth = MAX_FOLDER_DEPTH): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isFile()) return SOURCE_FILE.test(path) ? relative('.', path) : [];
    const isSkipped = entry.name === 'node_modules' || entry.name.startsWith('.');
    return entry.isDirectory() && !isSkipped && depth > 0 ? sourcesIn(path, depth - 1) : [];
  });
}
