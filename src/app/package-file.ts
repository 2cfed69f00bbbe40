import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The absolute path of a file that ships with the package, whether run from src/ or dist/. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

const manifest: { version: string } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8'));

export const VERSION = manifest.version;
