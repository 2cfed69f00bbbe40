import type { Decimal } from 'decimal.js';
import type { Cache } from 'frescor';
import type { Context } from './context.js';
import type { Account, Database, Product } from './database.js';

export type Loaders = ReturnType<typeof createLoaders>;

export function createLoaders(cache: Cache<Context>, { query }: Database) {
  return {
    products: cache.loader({
      name: 'product',
      serves: ['Product'],
      tags: ['product:{shop}:{id}'],
      load: (ids: string[], { shop }) =>
        query<Product>('SELECT * FROM products WHERE shop = $1 AND id = ANY($2)', [shop, ids]),
      keyOf: (product) => product.id,
    }),

    productIds: cache.loader({
      name: 'category',
      serves: ['Category.products'],
      tags: ['category:{shop}:{category}'],
      async loadOne(category: string, { shop }) {
        const rows = await query<{ id: string }>(
          'SELECT id FROM products WHERE shop = $1 AND category = $2 ORDER BY price, id LIMIT 20',
          [shop, category],
        );
        return rows.map(({ id }) => id);
      },
    }),

    signIns: cache.loader({
      name: 'sign-in',
      serves: ['Account'],
      tags: ['sign-in:{hash}'],
      load: (hashes: string[], { shop }) =>
        query<{ hash: string; account_id: string; expires_at: Date }>(
          'SELECT * FROM sign_ins WHERE shop = $1 AND hash = ANY($2) AND expires_at > now()',
          [shop, hashes],
        ),
      keyOf: (signIn) => signIn.hash,
      expiresAt: (signIn) => signIn.expires_at,
    }),

    accounts: cache.loader({
      name: 'account',
      serves: ['Account'],
      tags: ['account:{shop}:{id}'],
      load: (ids: string[], { shop }) =>
        query<Account>('SELECT id, name, role FROM accounts WHERE shop = $1 AND id = ANY($2)', [
          shop,
          ids,
        ]),
      keyOf: (account) => account.id,
    }),

    stockValues: cache.loader({
      name: 'stock-value',
      serves: ['Query.stockValue'],
      tags: ['catalog:{shop}'],
      async loadOne(shop: string) {
        const [total] = await query<{ value: Decimal | null }>(
          'SELECT sum(price * stock) AS value FROM products WHERE shop = $1',
          [shop],
        );
        return total?.value;
      },
    }),
  };
}
