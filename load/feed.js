// The feed, at 1,000 reads for each write: k6 run load/feed.js
import exec from 'k6/execution';
import { Counter } from 'k6/metrics';
import { demand, read, skewed, steadyRate, strict } from './k6-client.js';

const READS_PER_WRITE = 1000;
const READERS = 50;
const PASSWORD = __ENV.DEMO_PASSWORD || 'frescor-demo';

const SIGN_IN = `mutation SignIn($handle: String!, $password: String!) {
  signIn(handle: $handle, password: $password) { token }
}`;
const CREATE_POST = `mutation CreatePost($input: CreatePostInput!) {
  createPost(input: $input) { id }
}`;
const FEED = `query Feed {
  feed(first: 20) {
    edges {
      source
      node { id body createdAt likeCount author { id handle displayName avatarUrl } }
    }
    pageInfo { hasNextPage endCursor }
  }
}`;

const writes = new Counter('feed_writes');

export const options = { ...strict, scenarios: { feed: steadyRate } };

/** Signs in the seeded accounts demo, demo2, demo3 and so on. */
export function setup() {
  return Array.from({ length: READERS }, (_, index) => {
    const variables = { handle: `demo${index === 0 ? '' : index + 1}`, password: PASSWORD };
    return demand({ query: SIGN_IN, variables }).signIn.token;
  });
}

/** Publishes a post, which the author's next read must show. */
function publish(token) {
  const variables = { input: { body: 'A post from the load test.' } };
  const { id } = demand({ query: CREATE_POST, variables, token }).createPost;
  writes.add(1);
  read({ query: FEED, token }, `"node":{"id":"${id}"`);
}

export default function readFeed(tokens) {
  const token = tokens[skewed(READERS)];
  if ((exec.scenario.iterationInTest + 1) % READS_PER_WRITE === 0) publish(token);
  else read({ query: FEED, token }, '"edges":[{');
}
