import { randomBytes } from 'node:crypto';
import { refusal } from '../common/errors.js';
import { readId } from '../common/input.js';
import { hashToken } from '../context.js';
import type { Resolvers } from '../generated/resolvers.js';
import type { Services } from '../services.js';
import type { Accounts } from './accounts.js';
import { readHandle, readProfile, readSignIn, readSignUp } from './input.js';
import { hashPassword, verifyPassword } from './passwords.js';
import { deleteToken, findAccount, insertAccount, insertToken, updateUser } from './queries.js';

export function accountResolvers({ db, settings }: Services, accounts: Accounts): Resolvers {
  const { users, handles, limits } = accounts;

  function newToken() {
    const token = randomBytes(32).toString('base64url');
    return { token, hash: hashToken(token), expiresAt: new Date(Date.now() + settings.TOKEN_TTL) };
  }

  return {
    Query: {
      async me(_, __, context) {
        const id = await accounts.viewerId(context);
        return id ? users.load(context, id) : null;
      },

      user: (_, args, context) => users.load(context, readId(args).id),

      async userByHandle(_, args, context) {
        const owner = await handles.load(context, readHandle(args).handle);
        return owner && users.load(context, owner.id);
      },
    },

    Mutation: {
      async signUp(_, args, { address }) {
        const { password, ...profile } = readSignUp(args).input;
        await limits.write(`address:${address}`);
        const passwordHash = await limits.hash(address, () => hashPassword(password));
        const account = { ...profile, passwordHash };
        const { token, hash, expiresAt } = newToken();
        const user = await insertAccount(db, account, { hash, expiresAt });
        if (!user) throw refusal('HANDLE_TAKEN', 'handle is taken.', { field: 'handle' });
        return { token, expiresAt, user };
      },

      async signIn(_, args, { address }) {
        const { handle, password } = readSignIn(args);
        await limits.write(`address:${address}`);
        const account = await findAccount(db, handle);
        const isRight = await limits.signIn(address, handle, () =>
          verifyPassword(password, account?.passwordHash),
        );
        if (!account || !isRight) throw refusal('INVALID_CREDENTIALS', 'Wrong handle or password.');
        const { token, hash, expiresAt } = newToken();
        await insertToken(db, { hash, expiresAt, userId: account.user.id });
        return { token, expiresAt, user: account.user };
      },

      signOut: (_, __, { token }) => token !== null && deleteToken(db, token),

      async updateProfile(_, args, context) {
        const id = await accounts.requireWriterId(context);
        return updateUser(db, id, readProfile(args).input);
      },
    },
  };
}
