import type { CodegenConfig } from '@graphql-codegen/cli';

const config: CodegenConfig = {
  schema: 'schema/*.graphql',
  generates: {
    'src/app/generated/resolvers.ts': {
      plugins: ['typescript', 'typescript-resolvers'],
      config: {
        // The cache's directives are declared by the library, which is not built yet.
        assumeValidSDL: true,
        useTypeImports: true,
        enumsAsTypes: true,
        contextType: '../context.js#Context',
        scalars: { ID: 'string', DateTime: { input: 'string', output: 'Date' } },
        mappers: {
          User: '../accounts/queries.js#UserRow',
          Event: '../catalog/queries.js#EventRow',
          Post: '../feed/queries.js#PostRow',
          FeedEdge: '../feed/feed.js#FeedEdge as FeedEdgeSource',
          Session: '../sessions/sessions.js#SessionSource',
          Trending: '../feed/ranking-queries.js#Ranking',
          Notification: '../notifications/queries.js#NotificationRow',
        },
      },
    },
  },
};

export default config;
