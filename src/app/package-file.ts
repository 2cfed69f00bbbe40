import { fileURLToPath } from 'node:url';

/** The absolute path of a file that ships with the package, whether run from src/ or dist/. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
