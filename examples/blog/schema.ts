import { readFileSync } from 'node:fs';
import { GraphQLError } from 'graphql';
import { hashPassword, isPassword, tokenFor } from './auth.js';
import type { Comment, Prisma, PrismaClient, Role, Tag, User } from './generated/client.js';

export interface Context {
  user: { id: number } | null;
}

export const typeDefs = readFileSync(new URL('schema.graphql', import.meta.url), 'utf8');

const PAGE_SIZE = 10;
const include = { _count: { select: { comments: true, likes: true } } } as const;
const newestFirst = { createdAt: 'desc' } as const;

type Post = Prisma.PostGetPayload<{ include: typeof include }>;
type PostFields = Pick<Post, 'slug' | 'title' | 'body'>;
type Credentials = { email: string; password: string };

function refuse(code: string, message: string): never {
  throw new GraphQLError(message, { extensions: { code } });
}

const signedIn = ({ user }: Context) => user ?? refuse('UNAUTHENTICATED', 'Sign in first.');
const forbidden = () => refuse('FORBIDDEN', 'You may not do that.');

export function createResolvers(prisma: PrismaClient) {
  async function hasRole({ user }: Context, ...roles: Role[]) {
    const found = user && (await prisma.user.findUnique({ where: { id: user.id } }));
    return found !== null && roles.includes(found.role);
  }

  const isOwnerOrAdmin = async (context: Context, ownerId: number) =>
    context.user?.id === ownerId || hasRole(context, 'ADMIN');

  async function checkMayEdit(context: Context, id: number) {
    signedIn(context);
    const post = await prisma.post.findUnique({ where: { id } });
    if (!post) refuse('NOT_FOUND', 'There is no such post.');
    if (!(await isOwnerOrAdmin(context, post.authorId))) forbidden();
  }

  async function checkIsPublished(id: number) {
    const post = await prisma.post.findUnique({ where: { id } });
    if (!post?.published) refuse('NOT_FOUND', 'There is no such post.');
  }

  const Query = {
    async posts(_: unknown, { page, tag }: { page: number; tag?: string }) {
      if (page < 1) refuse('BAD_USER_INPUT', 'The first page is 1.');
      const where: Prisma.PostWhereInput = {
        published: true,
        ...(tag && { tags: { some: { name: tag } } }),
      };
      const skip = (page - 1) * PAGE_SIZE;
      const [items, totalCount] = await Promise.all([
        prisma.post.findMany({ where, include, orderBy: newestFirst, skip, take: PAGE_SIZE }),
        prisma.post.count({ where }),
      ]);
      return { items, totalCount };
    },
    async post(_: unknown, { slug }: { slug: string }, context: Context) {
      const post = await prisma.post.findUnique({ where: { slug }, include });
      return post && (post.published || (await isOwnerOrAdmin(context, post.authorId)))
        ? post
        : null;
    },
    user: (_: unknown, { id }: { id: number }) => prisma.user.findUnique({ where: { id } }),
    tags: () => prisma.tag.findMany({ orderBy: { name: 'asc' } }),
    commentsSince(_: unknown, { time }: { time: string }) {
      if (Number.isNaN(Date.parse(time))) refuse('BAD_USER_INPUT', 'That is not a date.');
      return prisma.comment.findMany({
        where: { createdAt: { gt: new Date(time) }, post: { published: true } },
        orderBy: { id: 'desc' },
        take: PAGE_SIZE,
      });
    },
    me: (_: unknown, __: unknown, { user }: Context) =>
      user && prisma.user.findUnique({ where: { id: user.id } }),
    drafts: (_: unknown, __: unknown, context: Context) =>
      prisma.post.findMany({
        where: { authorId: signedIn(context).id, published: false },
        include,
        orderBy: newestFirst,
      }),
  };

  const Mutation = {
    async signUp(_: unknown, { email, name, password }: Credentials & { name: string }) {
      const passwordHash = await hashPassword(password);
      return tokenFor((await prisma.user.create({ data: { email, name, passwordHash } })).id);
    },
    async signIn(_: unknown, { email, password }: Credentials) {
      const user = await prisma.user.findUnique({ where: { email } });
      if (user && (await isPassword(password, user.passwordHash))) return tokenFor(user.id);
      return refuse('UNAUTHENTICATED', 'Wrong email or password.');
    },
    async createPost(
      _: unknown,
      { tags, ...fields }: PostFields & { tags: string[] },
      context: Context,
    ) {
      const authorId = signedIn(context).id;
      if (!(await hasRole(context, 'AUTHOR', 'ADMIN'))) forbidden();
      const connectOrCreate = tags.map((name) => ({ where: { name }, create: { name } }));
      return prisma.post.create({
        data: { ...fields, authorId, tags: { connectOrCreate } },
        include,
      });
    },
    async updatePost(
      _: unknown,
      { id, ...data }: Partial<Post> & { id: number },
      context: Context,
    ) {
      await checkMayEdit(context, id);
      return prisma.post.update({ where: { id }, data, include });
    },
    async deletePost(_: unknown, { id }: { id: number }, context: Context) {
      await checkMayEdit(context, id);
      await prisma.post.delete({ where: { id } });
      return true;
    },
    async addComment(_: unknown, args: { postId: number; body: string }, context: Context) {
      const authorId = signedIn(context).id;
      await checkIsPublished(args.postId);
      return prisma.comment.create({ data: { ...args, authorId } });
    },
    async toggleLike(_: unknown, { postId }: { postId: number }, context: Context) {
      const like = { postId, userId: signedIn(context).id };
      await checkIsPublished(postId);
      const { count } = await prisma.like.deleteMany({ where: like });
      if (count === 0) await prisma.like.createMany({ data: like, skipDuplicates: true });
      return count === 0;
    },
    async setRole(_: unknown, { userId, role }: { userId: number; role: Role }, context: Context) {
      if (!(await hasRole(context, 'ADMIN'))) forbidden();
      return prisma.user.update({ where: { id: userId }, data: { role } });
    },
  };

  // Prisma merges the `findUnique` calls of one tick into one statement.
  const author = ({ authorId }: Post | Comment) =>
    prisma.user.findUnique({ where: { id: authorId } });
  const createdAt = (row: Post | Comment) => row.createdAt.toISOString();

  return {
    Query,
    Mutation,
    User: {
      email: async (user: User, _: unknown, context: Context) =>
        (await isOwnerOrAdmin(context, user.id)) ? user.email : null,
      posts: ({ id }: User) =>
        prisma.post.findMany({
          where: { authorId: id, published: true },
          include,
          orderBy: newestFirst,
          take: 5,
        }),
      postCount: ({ id }: User) => prisma.post.count({ where: { authorId: id, published: true } }),
    },
    Post: {
      author,
      createdAt,
      tags: ({ id }: Post) =>
        prisma.post.findUnique({ where: { id } }).tags({ orderBy: { name: 'asc' } }),
      comments: ({ id }: Post, { after }: { after?: number }) =>
        prisma.comment.findMany({
          where: { postId: id },
          orderBy: { id: 'desc' },
          take: PAGE_SIZE,
          ...(after && { cursor: { id: after }, skip: 1 }),
        }),
      commentCount: (post: Post) => post._count.comments,
      likeCount: (post: Post) => post._count.likes,
      async likedByMe({ id }: Post, _: unknown, { user }: Context) {
        if (!user) return false;
        const where = { postId_userId: { postId: id, userId: user.id } };
        return (await prisma.like.findUnique({ where })) !== null;
      },
    },
    Comment: { author, createdAt },
    Tag: {
      postCount: ({ id }: Tag) =>
        prisma.post.count({ where: { published: true, tags: { some: { id } } } }),
    },
  };
}
