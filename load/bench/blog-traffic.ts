// What the blog example's readers and writers send.
import { tokenFor } from '../../examples/blog/auth.js';
import type { Request } from './requests.js';
import { counting, createRandom, range } from './traffic.js';

export const SECRET = 'benchmark';

const SIZE = { users: 1000, authors: 100, posts: 500, tags: 20, pages: 4 };
const REQUESTS_A_WRITE = 100;
const CARD = 'id slug title createdAt commentCount likeCount author{id name} tags{name}';

const tokenOf = (userId: number) => tokenFor(userId, SECRET);

export const readPost = (id: number, token?: string): Request => ({
  query: `query Post($slug:String!){post(slug:$slug){${CARD} body likedByMe comments{id body createdAt author{id name}}}}`,
  variables: { slug: `post-${id}` },
  token,
  expected: `{"post":{"id":${id},`,
});

const readPage = (page: number, tag: number | undefined, token?: string): Request => ({
  query: `query Posts($page:Int!$tag:String){posts(page:$page tag:$tag){items{${CARD}}totalCount}tags{name}}`,
  variables: { page, tag: tag && `topic-${tag}` },
  token,
  expected: '"items":[{"id"',
});

const readAuthor = (id: number, token?: string): Request => ({
  query: 'query Author($id:Int!){user(id:$id){id name postCount posts{slug title likeCount}}}',
  variables: { id },
  token,
  expected: `{"user":{"id":${id},`,
});

const readMe = (id: number): Request => ({
  query: 'query Me{me{id name role}}',
  token: tokenOf(id),
  expected: `{"me":{"id":${id},`,
});

/** Half are likes, four in ten are comments, and the rest change a title. */
function write(kind: number, postId: number, userId: number, text: string): Request {
  const variables = { postId, text };
  if (kind < 0.5) {
    const query = 'mutation Like($postId:Int!){toggleLike(postId:$postId)}';
    return { query, variables: { postId }, token: tokenOf(userId), expected: '"toggleLike":' };
  }
  if (kind < 0.9) {
    const query =
      'mutation Comment($postId:Int!$text:String!){addComment(postId:$postId body:$text){body}}';
    return { query, variables, token: tokenOf(userId), expected: text };
  }
  const query =
    'mutation Edit($postId:Int!$text:String!){updatePost(id:$postId title:$text){title}}';
  return { query, variables, token: tokenOf(1 + ((postId - 1) % SIZE.authors)), expected: text };
}

/** Newer posts are read more, and are written to more. Some of the readers are signed in. */
export function blogMix(signedInShare = 0.5) {
  const random = createRandom();
  return counting((count) => {
    const [postId, userId] = [random.skewed(SIZE.posts), random.skewed(SIZE.users)];
    const kind = random.fraction();
    if (count % REQUESTS_A_WRITE === 0) return write(kind, postId, userId, `Text ${count}`);
    const token = random.fraction() < signedInShare ? tokenOf(userId) : undefined;
    if (kind < 0.55) return readPost(postId, token);
    if (kind < 0.85) {
      const tag = random.fraction() < 0.4 ? random.skewed(SIZE.tags) : undefined;
      return readPage(random.skewed(SIZE.pages), tag, token);
    }
    if (kind >= 0.95 && signedInShare > 0) return readMe(userId);
    return readAuthor(random.skewed(SIZE.authors), token);
  });
}

/** Each request asks from a time that no earlier one did, so its statement is new too. */
export const newStatements = () =>
  counting((count) => ({
    query: 'query News($time:String!){commentsSince(time:$time){id body}}',
    variables: { time: new Date(Date.UTC(2025, 0, 1) + count).toISOString() },
    expected: '"commentsSince":[{"id"',
  }));

/** Every page of the blog, as a visitor who is not signed in sees it. */
export const everyPage: Request[] = [
  ...range(SIZE.posts).map((id) => readPost(id)),
  ...range(SIZE.authors).map((id) => readAuthor(id)),
  ...[undefined, ...range(SIZE.tags)].flatMap((tag) =>
    range(SIZE.pages).map((page) => readPage(page, tag)),
  ),
];

/** A little of every kind of read, for checking that all servers answer alike. */
export const blogSamples: Request[] = [
  readPost(1),
  readPost(2, tokenOf(54)),
  readPost(2, tokenOf(55)),
  readPage(1, undefined),
  readPage(2, 3, tokenOf(7)),
  readAuthor(5),
  readMe(1),
  readMe(2),
];
