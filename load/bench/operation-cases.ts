import { getIntrospectionQuery } from 'graphql';
import { DEMO_ACCOUNT } from '../../src/app/seed/defaults.js';
import { HASHTAGS } from '../../src/app/seed/words.js';
import { tokenOf, type Dataset } from './dataset.js';
import type { Request } from './requests.js';

/** The `n`th request of an operation. Whatever it leaves out is the example's, or the demo user's. */
export type Case = (n: number) => Partial<Request>;

/** Rows of the demo user's that are there to be deleted. */
export interface Spares {
  events: string[];
  posts: string[];
}

const reading =
  (variables: object = {}): Case =>
  () => ({ variables });

export const readCases = (data: Dataset): Record<string, Case> => ({
  Me: reading(),
  Profile: reading({ id: '1' }),
  ProfilePage: reading({ handle: DEMO_ACCOUNT.handle }),
  Followers: reading({ id: '1' }),
  Event: reading({ id: '1' }),
  Events: reading({ city: data.cities[0], page: 1 }),
  Cities: reading(),
  MyEvents: reading(),
  EventViews: reading({ id: '1' }),
  Feed: reading(),
  Trending: reading(),
  Post: reading({ id: '1' }),
  EventPosts: reading({ id: '1' }),
  HashtagPosts: reading({ tag: HASHTAGS[0] }),
  Session: reading(),
  Notifications: reading(),
  UnreadCount: reading(),

  // Queries that no example client sends, and that nothing was tuned for.
  'Other: every city, page 20': () => ({
    query: '{ events(page: 20) { hasNextPage items { __typename title viewCount } } }',
  }),
  'Other: four levels deep': () => ({
    query: `{ user(id: 1) { followers(first: 10) { edges { node {
      posts(first: 5) { edges { node { body viewerHasLiked event { title organizer { handle } } } } }
    } } } } }`,
  }),
  'Other: aliases and fragments': () => ({
    query: `{ a: event(id: 2) { ...card } b: event(id: 3) { ...card } trending { hashtags { tag } } }
      fragment card on Event { name: title ... on Event { by: organizer { followerCount } } }`,
  }),
  'Other: a new document each time': (n) => ({ query: `{ a${n}: event(id: 2) { id title } }` }),
  'Other: introspection': () => ({ query: getIntrospectionQuery() }),
});

/** Each request changes something: none repeats the one before. */
export const writeCases = (spares: Spares): Record<string, Case> => ({
  SignUp: (n) => ({
    variables: {
      input: { handle: `bench${n}`, password: 'a long password', displayName: 'Bench' },
    },
  }),
  SignIn: () => ({ variables: DEMO_ACCOUNT }),
  SignOut: (n) => ({ token: tokenOf(n + 2), expected: 'true' }),
  UpdateProfile: (n) => ({ variables: { input: { displayName: `Demo ${n}` } } }),
  CreateEvent: (n) => ({
    variables: {
      input: {
        title: `Show ${n}`,
        city: 'Recife',
        startsAt: '2099-01-01T20:00:00Z',
        priceCents: n,
      },
    },
  }),
  UpdateEvent: (n) => ({ variables: { id: spares.events[0], input: { priceCents: n + 1 } } }),
  DeleteEvent: (n) => ({ variables: { id: spares.events[n + 1] }, expected: 'true' }),
  RecordEventView: () => ({ variables: { id: '1' }, expected: 'true' }),
  CreatePost: (n) => ({ variables: { input: { body: `Post ${n} for @demo2 #bench` } } }),
  DeletePost: (n) => ({ variables: { id: spares.posts[n] }, expected: 'true' }),
  LikePost: (n) => ({ variables: { id: String(n + 1) } }),
  UnlikePost: (n) => ({ variables: { id: String(n + 1) } }),
  Follow: (n) => ({ variables: { userId: String(n + 2) } }),
  Unfollow: (n) => ({ variables: { userId: String(n + 2) } }),
  SaveScrollPosition: (n) => ({ variables: { position: n } }),
  SaveDraft: (n) => ({ variables: { key: `draft${n % 20}`, body: `Draft ${n}` } }),
  DeleteDraft: (n) => ({ variables: { key: `draft${n % 20}` } }),
  MarkRead: () => ({}),
});
