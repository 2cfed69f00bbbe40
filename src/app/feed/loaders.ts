import type { Slice } from '../common/list-query.js';
import { byId } from '../common/rows.js';
import type { Services } from '../services.js';
import {
  findFollowedIds,
  findFollowerCounts,
  findFollowers,
  findFollowing,
} from './follow-queries.js';
import { TIMELINE_LENGTH } from './merge.js';
import {
  findLikeCounts,
  findLikes,
  findPosts,
  findPostsAbout,
  findPostsTagged,
  findTimelines,
  type Like,
} from './queries.js';
import { findRecommended, findSponsored, findTrending } from './ranking-queries.js';

export type FeedLoaders = ReturnType<typeof createFeedLoaders>;

export function createFeedLoaders({ db, cache }: Services) {
  return {
    posts: cache.loader({
      name: 'feed:post',
      serves: ['Post'],
      scope: 'PUBLIC',
      tags: ['post:{key}'],
      load: (ids: readonly string[]) => findPosts(db, ids),
      keyOf: byId,
    }),

    timelines: cache.loader({
      name: 'feed:timeline',
      serves: ['User.posts'],
      scope: 'PUBLIC',
      tags: ['timeline:{key}'],
      load: (authorIds: readonly string[]) => findTimelines(db, authorIds, TIMELINE_LENGTH),
      keyOf: (timeline) => timeline.authorId,
    }),

    postsAbout: cache.loader({
      name: 'feed:about',
      serves: ['Event.posts'],
      tags: ['posts-about:{event}'],
      loadOne: (key: Slice & { event: string }) => findPostsAbout(db, key.event, key),
    }),

    postsTagged: cache.loader({
      name: 'feed:hashtag',
      serves: ['Query.postsByHashtag'],
      tags: ['hashtag:{tag}'],
      loadOne: (key: Slice & { tag: string }) => findPostsTagged(db, key.tag, key),
    }),

    likeCounts: cache.loader({
      name: 'feed:like-count',
      serves: ['Post.likeCount'],
      scope: 'PUBLIC',
      load: (ids: readonly string[]) => findLikeCounts(db, ids),
      keyOf: byId,
    }),

    likes: cache.loader({
      name: 'feed:like',
      serves: ['Post.viewerHasLiked'],
      scope: 'PUBLIC',
      tags: ['like:{userId}:{postId}'],
      load: (likes: readonly Like[]) => findLikes(db, likes),
      keyOf: (like) => like,
    }),

    followedIds: cache.loader({
      name: 'feed:followed',
      serves: ['User.following', 'User.followingCount', 'User.viewerFollows'],
      scope: 'PUBLIC',
      tags: ['following:{key}'],
      load: (userIds: readonly string[]) => findFollowedIds(db, userIds),
      keyOf: (row) => row.userId,
    }),

    following: cache.loader({
      name: 'feed:following',
      serves: ['User.following'],
      tags: ['following:{user}'],
      loadOne: (key: Slice & { user: string }) => findFollowing(db, key.user, key),
    }),

    followers: cache.loader({
      name: 'feed:followers',
      serves: ['User.followers'],
      tags: ['followers:{user}'],
      loadOne: (key: Slice & { user: string }) => findFollowers(db, key.user, key),
    }),

    followerCounts: cache.loader({
      name: 'feed:follower-count',
      serves: ['User.followerCount'],
      load: (ids: readonly string[]) => findFollowerCounts(db, ids),
      keyOf: byId,
    }),

    trending: cache.loader({
      name: 'feed:trending',
      serves: ['Query.trending'],
      loadOne: (_key: 'all') => findTrending(db),
    }),

    recommended: cache.loader({
      name: 'feed:recommended',
      serves: ['Query.recommendedPosts'],
      scope: 'PUBLIC',
      tags: ['following:{key}'],
      // The tag covers the viewer's own follows. Other people's changes show when it expires.
      approximate: true,
      loadOne: (userId: string) => findRecommended(db, userId),
    }),

    sponsored: cache.loader({
      name: 'feed:sponsored',
      serves: ['Query.sponsoredPosts'],
      tags: ['sponsorships'],
      loadOne: (_key: 'all') => findSponsored(db),
      expiresAt: (rows) => rows[0]?.changesAt,
    }),
  };
}
