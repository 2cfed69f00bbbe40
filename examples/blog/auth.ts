import { createHmac, randomBytes, scrypt, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';

// Without a SECRET, tokens last only as long as this process.
const secret = process.env.SECRET ?? randomBytes(32);
const derive = promisify<string, string, number, Buffer>(scrypt);

function areEqual(a: string, b: string) {
  const [left, right] = [Buffer.from(a), Buffer.from(b)];
  return left.length === right.length && timingSafeEqual(left, right);
}

export const tokenFor = (userId: number, key = secret) =>
  `${userId}.${createHmac('sha256', key).update(String(userId)).digest('base64url')}`;

/** The user that an Authorization header names, if its signature is right. */
export function userOf(authorization: string | undefined) {
  const token = authorization?.replace(/^Bearer /, '');
  if (!token) return null;
  const id = parseInt(token);
  return areEqual(token, tokenFor(id)) ? { id } : null;
}

export async function hashPassword(password: string, salt = randomBytes(16).toString('hex')) {
  return `${salt}:${(await derive(password, salt, 32)).toString('hex')}`;
}

export const isPassword = async (password: string, hash: string) =>
  areEqual(await hashPassword(password, hash.split(':')[0]), hash);
