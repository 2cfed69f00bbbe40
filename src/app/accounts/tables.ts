import { followTable } from '../../index.js';

export const accountTables = [
  followTable({
    table: 'users',
    ignore: ['follower_count', 'password_hash'],
    tags: ['user:{id}', { tag: 'handle:{handle}', columns: ['id'] }],
  }),
  followTable({ table: 'tokens', tags: ['token:{hash}'] }),
];
