import { randomBytes, scrypt, timingSafeEqual } from 'node:crypto';

/** Makes scrypt use 32 MiB. Each hash records its own cost, so this can be raised later. */
const COST = 2 ** 15;

function derive(password: string, salt: string, cost: number): Promise<Buffer> {
  const options = { cost, maxmem: cost * 2048 };
  return new Promise((resolve, reject) => {
    // Keyboards differ in how they compose accents.
    scrypt(password.normalize('NFKC'), salt, 32, options, (error, key) =>
      error ? reject(error) : resolve(key),
    );
  });
}

export async function hashPassword(password: string): Promise<string> {
  const salt = randomBytes(16).toString('hex');
  const key = await derive(password, salt, COST);
  return `scrypt:${COST}:${salt}:${key.toString('hex')}`;
}

/** It takes as long for an unknown user, who has no hash, so its timing reveals no handle. */
export async function verifyPassword(password: string, hash = ''): Promise<boolean> {
  const [, cost = COST, salt = '', key = ''] = hash.split(':');
  const actual = await derive(password, salt, Number(cost));
  const expected = Buffer.from(key, 'hex');
  return expected.length === actual.length && timingSafeEqual(expected, actual);
}
