import { defineContract, postgres15, postgresDriver } from '@prisma/orm-postgres/contract-builder';
import postgres from '@prisma/orm-postgres/runtime';
import type { Blog, OpenBlog } from '../blog.js';

const contract = defineContract(
  { requiredCapabilities: [...postgres15, ...postgresDriver] },
  ({ field, model, rel, type }) => {
    const int = () => field.column(type.Int());
    const text = () => field.column(type.String());

    const User = model('User', { fields: { id: int().id(), name: text() } }).sql({ table: 'User' });
    const Comment = model('Comment', {
      fields: { id: int().id(), body: text(), postId: int(), authorId: int() },
    }).sql({ table: 'Comment' });
    const Post = model('Post', {
      fields: { id: int().id(), title: text(), authorId: int() },
      relations: {
        comments: rel.hasMany(Comment, { by: 'postId' }),
        author: rel.belongsTo(User, { from: 'authorId', to: 'id' }),
      },
    }).sql({ table: 'Post' });
    return { models: { User, Post, Comment } };
  },
);

function viaPrisma8(db: any): Blog {
  const { User, Post, Comment } = db.orm.public;
  const byId = (row: any) => row.id.asc();
  return {
    user: (id) => User.first({ id }),
    postsOf: (ids) =>
      Post.where((post: any) => post.authorId.in(ids))
        .orderBy(byId)
        .all(),
    postWithComments: (id) =>
      Post.include('comments', (own: any) => own.orderBy(byId)).first({ id }),
    countPosts: (authorId) =>
      Post.where({ authorId }).aggregate((all: any) => ({ n: all.count() })),
    discussedBy: (authorId, skip) =>
      Post.where((post: any) => post.comments.some({ authorId }))
        .include('author')
        .orderBy(byId)
        .limit(3)
        .offset(skip)
        .all(),
    rename: (id, name) => User.where({ id }).updateFirst({ name }),
    movePost: (id, authorId) => Post.where({ id }).updateFirst({ authorId }),
    comment: (postId, authorId) => Comment.create({ body: '', postId, authorId }),
    deleteComments: (postId) => Comment.where({ postId }).deleteAll(),
    transaction: (task) => db.transaction((tx: any) => task(viaPrisma8(tx))),
  };
}

// It warns that the tables were not made by its own migrations.
const log = { info() {}, warn() {}, error: console.error };

export const openPrisma8: OpenBlog = (pg) => viaPrisma8(postgres({ contract, pg, log }));
