import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export type Header = (name: string) => string | undefined;

const TRACE_HEADER = 'x-cache-trace';
const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;
const LOOPBACK_ADDRESS = /^(::1$|(::ffff:)?127\.)/;

const sha256 = (text: string) => createHash('sha256').update(text).digest();

/** Says who is an operator: the bearer of the token or, with no token, a user of this machine. */
export class Access {
  private readonly expected: Buffer | undefined;

  constructor(token: string | undefined) {
    if (token !== undefined && !/^[!-~]{16,}$/.test(token)) {
      throw new TypeError(
        "Expected the operator's token to be 16 or more ASCII characters, with no spaces.",
      );
    }
    this.expected = token === undefined ? undefined : sha256(token);
  }

  get needsToken(): boolean {
    return this.expected !== undefined;
  }

  admits({ headers, socket }: IncomingMessage): boolean {
    if (this.needsToken)
      return this.matches(/^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1]);
    return (
      LOOPBACK_ADDRESS.test(socket.remoteAddress ?? '') &&
      isLocal((name) => headers[name]?.toString())
    );
  }

  /** The token has a header of its own here, since Authorization belongs to the API's caller. */
  admitsTrace(header: Header): boolean {
    const given = header(TRACE_HEADER);
    return given !== undefined && (this.needsToken ? this.matches(given) : isLocal(header));
  }

  private matches(given = ''): boolean {
    return this.expected !== undefined && timingSafeEqual(sha256(given), this.expected);
  }
}

/** Another site can reach loopback through a browser, by a rebound name or a form, or by a proxy. */
function isLocal(header: Header): boolean {
  const host = header('host') ?? '';
  return (
    LOOPBACK_HOST.test(host) &&
    (header('origin') ?? `http://${host}`) === `http://${host}` &&
    ['same-origin', 'none'].includes(header('sec-fetch-site') ?? 'none') &&
    (header('forwarded') ?? header('x-forwarded-for')) === undefined
  );
}
