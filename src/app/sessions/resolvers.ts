import type { Accounts } from '../accounts/accounts.js';
import { refusal } from '../common/errors.js';
import { argumentsOf, notNegative, text, verbatim } from '../common/input.js';
import type { Resolvers } from '../generated/resolvers.js';
import type { Services } from '../services.js';
import { deleteDraft, MAX_DRAFTS, saveDraft } from './queries.js';
import type { Sessions } from './sessions.js';

const draftKey = text(1, 100).transform((key) => key.normalize());
const readDraftKey = argumentsOf({ key: draftKey });
const readDraft = argumentsOf({ key: draftKey, body: verbatim(0, 5000) });
const readPosition = argumentsOf({ position: notNegative });

export function sessionResolvers(
  { db }: Services,
  accounts: Accounts,
  sessions: Sessions,
): Resolvers {
  return {
    Query: {
      async session(_, __, context) {
        const userId = await accounts.requireViewerId(context);
        return { userId, row: await sessions.use(context, userId) };
      },
    },

    Mutation: {
      async saveScrollPosition(_, args, context) {
        const userId = await accounts.requireViewerId(context);
        const { position } = readPosition(args);
        const row = await sessions.use(context, userId);
        await sessions.writeScroll(context, userId, position, row?.scroll);
        return { userId, row, position };
      },

      async saveDraft(_, args, context) {
        const userId = await accounts.requireWriterId(context);
        const expiresAt = sessions.nextExpiry();
        if (!(await saveDraft(db, { userId, expiresAt }, readDraft(args)))) {
          const message = `At most ${MAX_DRAFTS} drafts are kept. Delete one first.`;
          throw refusal('LIMIT_EXCEEDED', message, { field: 'key' });
        }
        return { userId, row: await sessions.rows.writeThrough(context, userId) };
      },

      async deleteDraft(_, args, context) {
        const userId = await accounts.requireWriterId(context);
        const expiresAt = sessions.nextExpiry();
        await deleteDraft(db, { userId, expiresAt }, readDraftKey(args).key);
        return { userId, row: await sessions.rows.writeThrough(context, userId) };
      },
    },

    Session: {
      scrollPosition: async ({ userId, row, position }, _, context) =>
        position ?? (await sessions.readScroll(context, userId, row?.scroll)).position,
      drafts: ({ row }) => row?.drafts ?? [],
    },
  };
}
