import { followTable } from '../../index.js';

export const notificationTables = [
  followTable({ table: 'notifications', tags: ['inbox:{recipient_id}'] }),
];
