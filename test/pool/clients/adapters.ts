import { PrismaPg } from '@prisma/adapter-pg';
import { and, asc, count, eq, exists, inArray, relations } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, serial, text, timestamp } from 'drizzle-orm/pg-core';
import knex from 'knex';
import { Kysely, PostgresDialect } from 'kysely';
import { jsonArrayFrom } from 'kysely/helpers/postgres';
import { PrismaClient } from '../../../examples/blog/generated/client.js';
import type { Blog, OpenBlog } from './blog.js';

const viaPg = (db: any): Blog => {
  const rows = async (sql: string, ...values: unknown[]) => (await db.query(sql, values)).rows;
  return {
    user: (id) => rows('SELECT * FROM "User" WHERE id = $1', id),
    postsOf: (ids) => rows('SELECT * FROM "Post" WHERE "authorId" = ANY($1) ORDER BY id', ids),
    postWithComments: (id) =>
      rows(
        'SELECT p.*, c.id AS comment FROM "Post" p LEFT JOIN "Comment" c ON "postId" = p.id WHERE p.id = $1 ORDER BY c.id',
        id,
      ),
    countPosts: (id) => rows('SELECT count(*) FROM "Post" WHERE "authorId" = $1', id),
    discussedBy: (id, skip) =>
      rows(
        'SELECT * FROM "Post" WHERE id IN (SELECT "postId" FROM "Comment" WHERE "authorId" = $1) ORDER BY id LIMIT 3 OFFSET $2',
        id,
        skip,
      ),
    rename: (id, name) => rows('UPDATE "User" SET name = $2 WHERE id = $1', id, name),
    movePost: (id, to) => rows('UPDATE "Post" SET "authorId" = $2 WHERE id = $1', id, to),
    comment: (...ids) =>
      rows(`INSERT INTO "Comment" (body, "postId", "authorId") VALUES ('', $1, $2)`, ...ids),
    deleteComments: (id) => rows('DELETE FROM "Comment" WHERE "postId" = $1', id),
    async transaction(task) {
      const client = await db.connect();
      try {
        await client.query('BEGIN');
        await task(viaPg(client));
        await client.query('COMMIT');
      } catch (error) {
        await client.query('ROLLBACK');
        throw error;
      } finally {
        client.release();
      }
    },
  };
};

const viaPrisma = (db: any): Blog => {
  const orderBy = { id: 'asc' };
  return {
    user: (id) => db.user.findUnique({ where: { id } }),
    postsOf: (ids) => db.post.findMany({ where: { authorId: { in: ids } }, orderBy }),
    postWithComments: (id) =>
      db.post.findUnique({
        where: { id },
        include: { comments: { orderBy }, _count: { select: { comments: true } } },
      }),
    countPosts: (authorId) => db.post.count({ where: { authorId } }),
    discussedBy: (authorId, skip) =>
      db.post.findMany({
        where: { comments: { some: { authorId } } },
        include: { author: true },
        orderBy,
        skip,
        take: 3,
      }),
    rename: (id, name) => db.user.update({ where: { id }, data: { name } }),
    movePost: (id, to) =>
      db.post.update({ where: { id }, data: { author: { connect: { id: to } } } }),
    comment: (postId, authorId) => db.comment.create({ data: { body: '', postId, authorId } }),
    deleteComments: (postId) => db.comment.deleteMany({ where: { postId } }),
    transaction: (task) => db.$transaction((tx: any) => task(viaPrisma(tx))),
  };
};

const users = pgTable('User', { id: serial().primaryKey(), name: text() });
const posts = pgTable('Post', {
  id: serial().primaryKey(),
  authorId: integer(),
  createdAt: timestamp(),
});
const comments = pgTable('Comment', {
  id: serial().primaryKey(),
  body: text(),
  postId: integer(),
  authorId: integer(),
});
const schema = {
  users,
  posts,
  comments,
  ofPosts: relations(posts, ({ many }) => ({ comments: many(comments) })),
  ofComments: relations(comments, ({ one }) => ({
    post: one(posts, { fields: [comments.postId], references: [posts.id] }),
  })),
};

const viaDrizzle = (db: any): Blog => ({
  user: (id) => db.select().from(users).where(eq(users.id, id)),
  postsOf: (ids) => db.select().from(posts).where(inArray(posts.authorId, ids)).orderBy(posts.id),
  postWithComments: (id) =>
    db.query.posts.findFirst({
      where: eq(posts.id, id),
      with: { comments: { orderBy: asc(comments.id) } },
    }),
  countPosts: (id) => db.select({ count: count() }).from(posts).where(eq(posts.authorId, id)),
  discussedBy(id, skip) {
    const own = and(eq(comments.postId, posts.id), eq(comments.authorId, id));
    const where = exists(db.select().from(comments).where(own));
    return db.select().from(posts).where(where).orderBy(posts.id).limit(3).offset(skip);
  },
  rename: (id, name) => db.update(users).set({ name }).where(eq(users.id, id)),
  movePost: (id, authorId) => db.update(posts).set({ authorId }).where(eq(posts.id, id)),
  comment: (postId, authorId) => db.insert(comments).values({ body: '', postId, authorId }),
  deleteComments: (id) => db.delete(comments).where(eq(comments.postId, id)),
  transaction: (task) => db.transaction((tx: any) => task(viaDrizzle(tx))),
});

const viaKysely = (db: Kysely<any>): Blog => {
  const allPosts = db.selectFrom('Post').selectAll('Post').orderBy('Post.id');
  return {
    user: (id) => db.selectFrom('User').selectAll().where('id', '=', id).execute(),
    postsOf: (ids) => allPosts.where('authorId', 'in', ids).execute(),
    postWithComments: (id) =>
      allPosts
        .select((eb) => {
          const own = eb.selectFrom('Comment').selectAll().whereRef('postId', '=', 'Post.id');
          return jsonArrayFrom(own.orderBy('Comment.id')).as('comments');
        })
        .where('id', '=', id)
        .execute(),
    countPosts: (id) =>
      db.selectFrom('Post').select(db.fn.countAll().as('n')).where('authorId', '=', id).execute(),
    discussedBy: (id, skip) =>
      allPosts
        .distinct()
        .innerJoin('Comment', 'postId', 'Post.id')
        .where('Comment.authorId', '=', id)
        .limit(3)
        .offset(skip)
        .execute(),
    rename: (id, name) => db.updateTable('User').set({ name }).where('id', '=', id).execute(),
    movePost: (id, authorId) =>
      db.updateTable('Post').set({ authorId }).where('id', '=', id).execute(),
    comment: (postId, authorId) =>
      db.insertInto('Comment').values({ body: '', postId, authorId }).execute(),
    deleteComments: (id) => db.deleteFrom('Comment').where('postId', '=', id).execute(),
    transaction: (task) => db.transaction().execute((tx) => task(viaKysely(tx))),
  };
};

const viaKnex = (db: any): Blog => ({
  user: (id) => db('User').where({ id }).first(),
  postsOf: (ids) => db('Post').whereIn('authorId', ids).orderBy('id'),
  postWithComments: (id) =>
    db('Post')
      .leftJoin('Comment', 'postId', 'Post.id')
      .where('Post.id', id)
      .select('Post.*', 'Comment.id as comment')
      .orderBy('Comment.id'),
  countPosts: (authorId) => db('Post').where({ authorId }).count(),
  discussedBy: (authorId, skip) =>
    db('Post')
      .whereIn('id', db('Comment').select('postId').where({ authorId }))
      .orderBy('id')
      .limit(3)
      .offset(skip),
  rename: (id, name) => db('User').where({ id }).update({ name }),
  movePost: (id, authorId) => db('Post').where({ id }).update({ authorId }),
  comment: (postId, authorId) => db('Comment').insert({ body: '', postId, authorId }),
  deleteComments: (postId) => db('Comment').where({ postId }).delete(),
  transaction: (task) => db.transaction((tx: any) => task(viaKnex(tx))),
});

export const CLIENTS: Record<string, OpenBlog> = {
  pg: viaPg,
  'Prisma 7': (pool) => viaPrisma(new PrismaClient({ adapter: new PrismaPg(pool) })),
  Drizzle: (pool) => viaDrizzle(drizzle(pool, { schema })),
  Kysely: (pool) => viaKysely(new Kysely({ dialect: new PostgresDialect({ pool }) })),
  Knex: (pool) => viaKnex(knex({ client: 'pg', connectionPool: pool } as any)),
};
