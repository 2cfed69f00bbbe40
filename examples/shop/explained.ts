// For `frescor explain --module`, which needs the cache and the schema, and no server.
import { createShop } from './shop.js';

export const { cache, schema } = createShop(process.env);
