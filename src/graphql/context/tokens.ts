/** The claims of a JSON Web Token: its second part of three, which is JSON in base64url. */
const CLAIMS = /\.(eyJ[\w-]+)\./g;
const EXPIRY = /"exp"\s*:\s*([\d.]+)/g;

/** Whether the text holds a token whose time has passed. No signature is checked, or needed. */
export function holdsExpiredToken(text: string, now: number): boolean {
  if (!text.includes('.eyJ')) return false;
  for (const [, claims = ''] of text.matchAll(CLAIMS)) {
    for (const [, seconds] of Buffer.from(claims, 'base64url').toString().matchAll(EXPIRY)) {
      if (Number(seconds) * 1000 <= now) return true;
    }
  }
  return false;
}
