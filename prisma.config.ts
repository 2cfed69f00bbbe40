import { defineConfig } from 'prisma/config';

export default defineConfig({
  schema: 'prisma/schema.prisma',
  migrations: { path: 'prisma/migrations' },
  // The cache's own tables, which `prisma migrate dev` would otherwise offer to drop.
  experimental: { externalTables: true },
  tables: {
    external: ['public.frescor_outbox', 'public.frescor_followers', 'public.frescor_pruning'],
  },
  datasource: { url: process.env.DATABASE_URL },
});
