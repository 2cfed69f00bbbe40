import { readFileSync } from 'node:fs';
import type pg from 'pg';

/** The same few uses of the example blog's tables, as each client's users would write them. */
export interface Blog {
  user(id: number): PromiseLike<unknown>;
  postsOf(authorIds: number[]): PromiseLike<unknown>;
  postWithComments(id: number): PromiseLike<unknown>;
  countPosts(authorId: number): PromiseLike<unknown>;
  /** A page of the posts that this user has commented on. */
  discussedBy(userId: number, skip: number): PromiseLike<unknown>;
  rename(id: number, name: string): PromiseLike<unknown>;
  movePost(id: number, authorId: number): PromiseLike<unknown>;
  comment(postId: number, authorId: number): PromiseLike<unknown>;
  deleteComments(postId: number): PromiseLike<unknown>;
  transaction(task: (blog: Blog) => Promise<void>): PromiseLike<unknown>;
}

export type OpenBlog = (pool: pg.Pool) => Blog;

export const USERS = 6;
export const POSTS = 12;

const tables = new URL(
  '../../../examples/blog/prisma/migrations/0_init/migration.sql',
  import.meta.url,
);

export const BLOG_DDL = `${readFileSync(tables, 'utf8')}
  INSERT INTO "User" (email, name, "passwordHash")
    SELECT n || '@example.com', 'user ' || n, '' FROM generate_series(1, ${USERS}) n;
  INSERT INTO "Post" (slug, title, body, "updatedAt", "authorId")
    SELECT 'post-' || n, 'Post ' || n, '', now(), 1 + n % ${USERS} FROM generate_series(1, ${POSTS}) n;
  INSERT INTO "Comment" (body, "postId", "authorId")
    SELECT 'Comment', 1 + n % ${POSTS}, 1 + n % 5 FROM generate_series(1, 30) n`;
