// The blog's benchmarked operations, rewritten for mercurius-cache on Redis, with JIT. Root fields
// return whole trees, so that one entry answers a request, and each write names what it drops.
import Fastify from 'fastify';
import mercurius from 'mercurius';
import cache from 'mercurius-cache';
import { createResolvers, typeDefs } from '../../examples/blog/schema.js';
import { connectRedis, contextOf, createdAt, prisma, TTL_SECONDS } from './blog-database.js';

const blog = createResolvers(prisma);

async function withAuthor(row) {
  const { id, name } = await blog.Post.author(row);
  return { ...row, author: { id, name } };
}

// A list shows no bodies, so its entry need not hold them.
const withoutBody = (post) => ({ ...post, body: undefined });

async function card(post) {
  const [withItsAuthor, tags] = await Promise.all([withAuthor(post), blog.Post.tags(post)]);
  return { ...withoutBody(withItsAuthor), tags };
}

const resolvers = {
  Query: {
    me: blog.Query.me,
    tags: blog.Query.tags,
    async posts(_, args) {
      const { items, totalCount } = await blog.Query.posts(_, args);
      return { items: await Promise.all(items.map(card)), totalCount };
    },
    async post(_, args) {
      const post = await blog.Query.post(_, args, { user: null });
      const [fields, comments] = await Promise.all([card(post), blog.Post.comments(post, {})]);
      return { ...fields, body: post.body, comments: await Promise.all(comments.map(withAuthor)) };
    },
    async user(_, args) {
      const [user, posts, postCount] = await Promise.all([
        blog.Query.user(_, args),
        blog.User.posts(args),
        blog.User.postCount(args),
      ]);
      return { ...user, posts: posts.map(withoutBody), postCount };
    },
  },
  Mutation: blog.Mutation,
  Post: {
    createdAt,
    commentCount: blog.Post.commentCount,
    likeCount: blog.Post.likeCount,
    likedByMe: (...args) => blog.Post.likedByMe(...args),
  },
  Comment: { createdAt },
};

const app = Fastify();
app.get('/readyz', () => '');
await app.register(mercurius, { schema: typeDefs, resolvers, jit: 1, context: contextOf });

const posts = (list) => list.map(({ id }) => `post:${id}`);
const like = (postId, { user }) => `like:${postId}:${user.id}`;

await app.register(cache, {
  ttl: TTL_SECONDS,
  storage: {
    type: 'redis',
    options: { client: connectRedis(), invalidation: { referencesTTL: TTL_SECONDS } },
  },
  policy: {
    Query: {
      me: { key: ({ ctx }) => `${ctx.user?.id}` },
      tags: { key: () => 'all' },
      posts: {
        key: ({ arg }) => `${arg.tag}:${arg.page}`,
        references: (_, __, page) => posts(page.items),
      },
      post: { key: ({ arg }) => arg.slug, references: (_, __, post) => posts([post]) },
      user: { key: ({ arg }) => `${arg.id}`, references: (_, __, user) => posts(user.posts) },
    },
    Post: {
      likedByMe: {
        skip: (_, __, { user }) => !user,
        key: ({ self, ctx }) => like(self.id, ctx),
        references: ({ self, ctx }) => [like(self.id, ctx)],
      },
    },
    Mutation: {
      updatePost: { invalidate: (_, { id }) => [`post:${id}`] },
      addComment: { invalidate: (_, { postId }) => [`post:${postId}`] },
      toggleLike: { invalidate: (_, { postId }, ctx) => [`post:${postId}`, like(postId, ctx)] },
    },
  },
});

await app.listen({ port: Number(process.env.PORT), host: '127.0.0.1' });
