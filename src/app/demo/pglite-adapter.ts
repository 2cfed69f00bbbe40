// A module of its own, so that the build can bundle it: see scripts/setup.js.
export { PrismaPGlite } from 'pglite-prisma-adapter';
