export interface RedisTarget {
  readonly topology: 'standalone' | 'cluster' | 'sentinel';
  readonly nodes: readonly { host: string; port: number }[];
  readonly tls: boolean;
  readonly username?: string;
  readonly password?: string;
  readonly db: number;
  readonly masterName?: string;
  readonly sentinelPassword?: string;
}

const EXPECTED =
  'redis://[user:password@]host[:port][/db], redis+cluster://host:port,host:port or ' +
  'redis+sentinel://host:port,host:port/master[/db], with rediss for TLS';

/** Errors never repeat the URL, which may hold a password. */
export function parseRedisUrl(text: string): RedisTarget {
  const [, secure, topology = 'standalone', login = '', hosts = '', rest = ''] =
    /^redis(s?)(?:\+(cluster|sentinel))?:\/\/(.*@)?([^/?]+)(.*)$/.exec(text.trim()) ?? [];
  const urls = hosts.split(',').map((host) => `redis://${login}${host.trim()}${rest}`);
  if (!hosts || !urls.every((url) => URL.canParse(url))) {
    throw new TypeError(`Expected a Redis URL: ${EXPECTED}.`);
  }
  const parsed = urls.map((url) => new URL(url));
  const { username, password, pathname, searchParams } = parsed[0] as URL;
  const path = pathname.split('/').filter(Boolean).map(decodeURIComponent);
  const masterName = topology === 'sentinel' ? path.shift() : undefined;
  const [db = '0', ...extra] = path;

  if (topology === 'sentinel' && !masterName) {
    throw new TypeError("Expected the master's name after the sentinels: host:port/mymaster.");
  }
  if (topology === 'standalone' && parsed.length > 1) {
    throw new TypeError('Expected redis+cluster:// or redis+sentinel:// before several hosts.');
  }
  if (!/^\d+$/.test(db) || extra.length > 0 || (topology === 'cluster' && db !== '0')) {
    throw new TypeError('Expected a database number after the host (a cluster has only 0).');
  }
  return {
    topology: topology as RedisTarget['topology'],
    nodes: parsed.map(({ hostname, port }) => ({
      host: hostname.replace(/^\[|\]$/g, ''),
      port: Number(port || (topology === 'sentinel' ? 26379 : 6379)),
    })),
    tls: secure === 's',
    username: decodeURIComponent(username) || undefined,
    password: decodeURIComponent(password) || undefined,
    db: Number(db),
    masterName,
    sentinelPassword: searchParams.get('sentinelPassword') ?? undefined,
  };
}
