import { readFileSync } from 'node:fs';
import { type DocumentNode, parse, Source } from 'graphql';
import { directives } from '../index.js';
import { packageFile } from './package-file.js';

const FILES = ['common', 'accounts', 'catalog', 'feed', 'sessions', 'notifications'];

/** Each source is named, so that a mistake in a policy is reported with its file and line. */
export function readTypeDefs(): DocumentNode[] {
  const read = (file: string) => parse(new Source(readFileSync(packageFile(file), 'utf8'), file));
  return [parse(directives), ...FILES.map((name) => read(`schema/${name}.graphql`))];
}
