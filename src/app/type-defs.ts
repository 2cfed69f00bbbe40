import { readFileSync } from 'node:fs';
import { directives } from '../index.js';
import { packageFile } from './package-file.js';

const FILES = ['common', 'accounts', 'catalog', 'feed', 'sessions', 'notifications'];

export function readTypeDefs(): string[] {
  const read = (name: string) => readFileSync(packageFile(`schema/${name}.graphql`), 'utf8');
  return [directives, ...FILES.map(read)];
}
