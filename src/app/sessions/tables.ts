import { followTable } from '../../index.js';

export const sessionTables = [followTable({ table: 'sessions', tags: ['session:{user_id}'] })];
