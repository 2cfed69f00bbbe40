import { expect, test } from 'vitest';
import { parseRedisUrl } from '../../src/index.js';

const at = (host: string, port: number) => ({ host, port });

test.each([
  ['redis://cache', { topology: 'standalone', nodes: [at('cache', 6379)], tls: false, db: 0 }],
  ['\uFEFF REDISS://cache:6380/2\r\n', { nodes: [at('cache', 6380)], tls: true, db: 2 }],
  ['redis://[::1]:80/', { nodes: [at('::1', 80)] }],
  ['redis://app:p%40ss@cache', { username: 'app', password: 'p@ss' }],
  ['redis://:a/b+c=@cache', { username: undefined, password: 'a/b+c=' }],
  ['redis://app:12#?:@,%@cache', { password: '12#?:@,%', nodes: [at('cache', 6379)] }],
  ['Redis+Cluster://a:1, b:2', { topology: 'cluster', nodes: [at('a', 1), at('b', 2)] }],
  [
    'rediss+sentinel://:one@a,b:2/main/3?sentinelPassword=t+w@o',
    {
      topology: 'sentinel',
      nodes: [at('a', 26379), at('b', 2)],
      masterName: 'main',
      db: 3,
      password: 'one',
      sentinelPassword: 't+w@o',
    },
  ],
  [
    'redis+sentinel://app:one@a/main?sentinelPassword=t&w&sentinelUsername=watcher',
    { username: 'app', sentinelUsername: 'watcher', sentinelPassword: 't&w' },
  ],
])('%j is understood', (url, target) => {
  expect(parseRedisUrl(url)).toMatchObject(target);
});

test.each([
  ['cache:6379,password=secret', 'Expected a Redis URL'],
  ['redis://:secret@', 'Expected a Redis URL'],
  ['redis://:secret@cache:port', 'Expected a Redis URL'],
  ['redis+cluster://:secret@a,', 'Expected a Redis URL'],
  ['redis://:secret@a,b', 'before several hosts'],
  ['redis://:secret@cache/main', 'database number'],
  ['redis+cluster://:secret@a/1', 'a cluster has only 0'],
  ['redis+sentinel://:secret@a', "the master's name"],
  ['redis://:secret@cache?ssl=true', 'For TLS, use rediss'],
  ['redis://cache?sentinelPassword=secret', 'Expected no option'],
])('%s is refused, and its password is not repeated', (url, reason) => {
  expect(() => parseRedisUrl(url)).toThrow(reason);
  expect(() => parseRedisUrl(url)).not.toThrow('secret');
});
