import { followTable } from '../../index.js';

export const catalogTables = [
  followTable({
    table: 'events',
    ignore: ['view_count'],
    // Lists hold ids, so only what decides membership and order invalidates them.
    tags: [
      'event:{id}',
      { tag: 'events-in:{city_key}', columns: ['id', 'starts_at'] },
      { tag: 'events-all', columns: ['id', 'starts_at', 'city'] },
      { tag: 'events-by:{organizer_id}', columns: ['id', 'created_at'] },
    ],
  }),
];
