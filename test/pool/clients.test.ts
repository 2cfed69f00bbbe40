import { CLIENTS } from './clients/adapters.js';
import { testClient } from './clients/suite.js';

// Prisma 8 has packages of its own to install, and so is in test/full.
for (const [name, open] of Object.entries(CLIENTS)) testClient(name, open);
