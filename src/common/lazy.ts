import { createRequire } from 'node:module';

/** Loads a package at its first use, so that an app does not pay for the parts that it leaves out. */
export function lazy<Package>(name: string): () => Package {
  let loaded: Package | undefined;
  return () => (loaded ??= createRequire(import.meta.url)(name) as Package);
}
