import { randomUUID } from 'node:crypto';
import type { Decimal } from 'decimal.js';
import { GraphQLError } from 'graphql';
import { hashOf, type Context } from './context.js';
import type { Account, Database, Product } from './database.js';
import type { Loaders } from './loaders.js';

interface Category {
  name: string;
}

const refusal = (message: string, code: string) =>
  new GraphQLError(message, { extensions: { code } });
const typeOf = (product: Product) => (product.bytes === null ? 'Book' : 'Download');
const category = (product: Product): Category => ({ name: product.category });

export function createResolvers({ query }: Database, loaders: Loaders) {
  const { products, productIds, signIns, accounts, stockValues } = loaders;

  /** Both reads are tagged, so signing out or losing a role drops every answer that used them. */
  async function viewer(context: Context) {
    const signIn = context.session ? await signIns.load(context, context.session) : null;
    return signIn && accounts.load(context, signIn.account_id);
  }

  async function requireStaff(context: Context) {
    if ((await viewer(context))?.role !== 'STAFF') throw refusal('For staff only.', 'FORBIDDEN');
  }

  const Query = {
    product: (_: unknown, { id }: { id: string }, context: Context) => products.load(context, id),
    category: (_: unknown, { name }: Category): Category => ({ name }),

    async search(_: unknown, { text }: { text: string }, { shop }: Context) {
      const found = await query<Product>(
        `SELECT * FROM products WHERE shop = $1 AND strpos(lower(name), lower($2)) > 0
         ORDER BY price, id LIMIT 20`,
        [shop, text],
      );
      return [
        ...found,
        ...[...new Set(found.map((one) => one.category))].map((name) => ({ name })),
      ];
    },

    async exchangeRate(_: unknown, { currency }: { currency: string }) {
      const [found] = await query('SELECT rate FROM exchange_rates WHERE currency = $1', [
        currency,
      ]);
      return found?.rate;
    },

    me: (_: unknown, __: unknown, context: Context) => viewer(context),

    async stockValue(_: unknown, __: unknown, context: Context) {
      await requireStaff(context);
      return stockValues.load(context, context.shop);
    },
  };

  // None of these invalidates by hand: the triggers do, or the schema's @invalidates.
  const Mutation = {
    async signIn(_: unknown, { accessCode }: { accessCode: string }, { shop, response }: Context) {
      const [account] = await query<Account>(
        `SELECT id, name, role FROM accounts WHERE shop = $1 AND code_hash = decode($2, 'hex')`,
        [shop, hashOf(accessCode)],
      );
      if (!account) throw refusal('No account has this access code.', 'UNAUTHENTICATED');
      const secret = randomUUID();
      await query('INSERT INTO sign_ins VALUES ($1, $2, $3)', [hashOf(secret), shop, account.id]);
      response.setHeader('set-cookie', `session=${secret}; HttpOnly; SameSite=Strict`);
      return account;
    },

    async signOut(_: unknown, __: unknown, { session }: Context) {
      return (
        (await query('DELETE FROM sign_ins WHERE hash = $1 RETURNING 1', [session])).length > 0
      );
    },

    async setPrice(_: unknown, { id, price }: { id: string; price: Decimal }, context: Context) {
      await requireStaff(context);
      const [product] = await query<Product>(
        'UPDATE products SET price = $3 WHERE shop = $1 AND id = $2 RETURNING *',
        [context.shop, id, price.toFixed()],
      );
      return product;
    },

    async setExchangeRate(_: unknown, args: { currency: string; rate: Decimal }, context: Context) {
      await requireStaff(context);
      await query(
        'INSERT INTO exchange_rates VALUES ($1, $2) ON CONFLICT (currency) DO UPDATE SET rate = $2',
        [args.currency, args.rate.toFixed()],
      );
      return true;
    },
  };

  return {
    Query,
    Mutation,
    Product: { __resolveType: typeOf },
    SearchResult: {
      __resolveType: (result: Product | Category) => ('id' in result ? typeOf(result) : 'Category'),
    },
    Book: { category },
    Download: { category },
    Category: {
      async products({ name }: Category, _: unknown, context: Context) {
        const listed = await products.loadMany(context, await productIds.load(context, name));
        // One may be deleted between the two reads.
        return listed.filter((product) => product !== null);
      },
    },
  };
}
