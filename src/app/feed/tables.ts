import { followTable } from '../../index.js';

export const feedTables = [
  followTable({
    table: 'posts',
    ignore: ['like_count'],
    // No tag names a follower, so a post costs the same however many follow its author.
    tags: [
      'post:{id}',
      { tag: 'timeline:{author_id}', columns: ['id', 'created_at', 'sponsored'] },
      { tag: 'posts-about:{event_id}', columns: ['id', 'created_at'] },
    ],
  }),
  followTable({ table: 'post_hashtags', tags: ['hashtag:{tag}'] }),
  followTable({ table: 'sponsorships', tags: ['sponsorships'] }),
  followTable({ table: 'likes', tags: ['like:{user_id}:{post_id}'] }),
  followTable({ table: 'follows', tags: ['following:{follower_id}', 'followers:{followee_id}'] }),
];
