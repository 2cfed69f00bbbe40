// The build bundles this module, so it must stay the only importer of the generated client.
export { Prisma, PrismaClient } from '../generated/prisma/client.js';
