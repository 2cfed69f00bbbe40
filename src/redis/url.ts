import { unescape } from 'node:querystring';

export interface RedisTarget {
  readonly topology: 'standalone' | 'cluster' | 'sentinel';
  readonly nodes: readonly { host: string; port: number }[];
  readonly tls: boolean;
  readonly username?: string;
  readonly password?: string;
  readonly db: number;
  readonly masterName?: string;
  readonly sentinelUsername?: string;
  readonly sentinelPassword?: string;
}

const EXPECTED =
  'redis://[user:password@]host[:port][/db], redis+cluster://host:port,host:port or ' +
  'redis+sentinel://host:port,host:port/master[/db], with rediss for TLS';

// The login runs to the last @, so that a generated password can be pasted with its / # or ?.
const PARTS =
  /^redis(s?)(?:\+(cluster|sentinel))?:\/\/(?:([^:/?]*)(?::(.*))?@)?([^/?#@]+)([^@]*)$/i;

const SENTINEL_OPTION = /[?&](sentinel(?:Username|Password))=/;

/** Errors never repeat the URL, which may hold a password. */
export function parseRedisUrl(text: string): RedisTarget {
  const [address = '', ...options] = text.trim().split(SENTINEL_OPTION);
  const option = (name: string) =>
    options.includes(name) ? unescape(options[options.indexOf(name) + 1] ?? '') : undefined;
  const [, secure, kind = 'standalone', username = '', password = '', hosts = '', rest = ''] =
    PARTS.exec(address) ?? [];
  const topology = kind.toLowerCase() as RedisTarget['topology'];
  const urls = hosts.split(',').map((host) => `redis://${host.trim()}`);
  if (!urls.every((url) => URL.canParse(url) && new URL(url).hostname)) {
    throw new TypeError(`Expected a Redis URL: ${EXPECTED}.`);
  }
  const path = rest
    .split('/')
    .filter(Boolean)
    .map((part) => unescape(part));
  const masterName = topology === 'sentinel' ? path.shift() : undefined;
  const [db = '0', ...extra] = path;

  // Ignoring an option such as ?ssl=true would send the password in the clear.
  if (/[?#]/.test(rest) || (options.length > 0 && topology !== 'sentinel')) {
    throw new TypeError(
      'Expected no option in a Redis URL but sentinelUsername and sentinelPassword for Sentinel. For TLS, use rediss.',
    );
  }
  if (topology === 'sentinel' && !masterName) {
    throw new TypeError("Expected the master's name after the sentinels: host:port/mymaster.");
  }
  if (topology === 'standalone' && urls.length > 1) {
    throw new TypeError('Expected redis+cluster:// or redis+sentinel:// before several hosts.');
  }
  if (!/^\d+$/.test(db) || extra.length > 0 || (topology === 'cluster' && db !== '0')) {
    throw new TypeError('Expected a database number after the host (a cluster has only 0).');
  }
  return {
    topology,
    nodes: urls.map((url) => {
      const { hostname, port } = new URL(url);
      return {
        host: hostname.replace(/^\[|\]$/g, ''),
        port: Number(port || (topology === 'sentinel' ? 26379 : 6379)),
      };
    }),
    tls: Boolean(secure),
    username: unescape(username) || undefined,
    password: unescape(password) || undefined,
    db: Number(db),
    masterName,
    sentinelUsername: option('sentinelUsername'),
    sentinelPassword: option('sentinelPassword'),
  };
}
