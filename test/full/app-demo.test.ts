import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { defer, eventually, runCli, startReplica, temporaryFolder } from '../support/index.js';
import { NEW_EVENT } from '../app/world.js';

async function expectClosed(port: number) {
  const socket = connect(port, '127.0.0.1');
  await expect(once(socket, 'connect').finally(() => socket.destroy())).rejects.toThrow(
    'ECONNREFUSED',
  );
}

test('the demo seeds itself, keeps others out, leaves nothing running, and keeps its data', async () => {
  const folder = temporaryFolder('demo');
  defer(() => folder.remove());
  const env = { DEMO_DIR: folder.path };
  const demo = await startReplica(env);
  const redisPort = Number(new URL(readFileSync(`${folder.path}/redis-url`, 'utf8')).port);

  const [, handle, password] = await eventually(() =>
    demo
      .logs()
      .match(/as (\w+), password (\S+)/)!
      .slice(),
  );
  const { token } = (await demo.client.data('SignIn', { handle, password })).signIn;
  const client = demo.client.as(token);
  await eventually(async () => {
    const sources = (await client.data('Feed')).feed.edges.map((edge: any) => edge.source);
    expect(new Set(sources)).toEqual(
      new Set(['FOLLOWING', 'TRENDING', 'RECOMMENDED', 'SPONSORED']),
    );
  });
  expect((await client.data('Events', { city: 'sao paulo' })).events.items).toHaveLength(20);
  expect((await client.data('Notifications')).notifications.edges).not.toHaveLength(0);
  expect((await client.data('SaveDraft', { key: 'a', body: 'b' })).saveDraft.drafts).toHaveLength(
    2,
  );
  expect((await client.data('LikePost', { id: '1' })).likePost.likeCount).toBeGreaterThan(0);
  await client.data('CreatePost', { input: { body: '#new from @demo2' } });
  await client.data('Follow', { userId: '2' });
  await client.data('SaveScrollPosition', { position: 12 });
  const { id } = (await client.data('CreateEvent', { input: NEW_EVENT })).createEvent;
  await client.data('UpdateEvent', { id, input: { priceCents: 5 } });
  await client.data('RecordEventView', { id });

  const page = await (await fetch(demo.url, { headers: { accept: 'text/html' } })).text();
  const files = Array.from(page.matchAll(/(?:src|href)="(?!data:)(.+?)"/g), ([, path]) => path);
  expect(files).toHaveLength(5);
  for (const path of files) {
    const response = await fetch(`${demo.origin}${path}`);
    expect([response.status, (await response.text()).length > 0]).toEqual([200, true]);
  }
  const preflight = await fetch(demo.url, {
    method: 'OPTIONS',
    headers: { origin: 'http://localhost:5173' },
  });
  expect(preflight.headers.get('access-control-allow-origin')).toBe('http://localhost:5173');

  // A suspended holder, as after Ctrl-Z, has no heartbeat and still owns the folder.
  demo.pause();
  const intruder = await runCli(['seed'], { env });
  demo.resume();
  expect(intruder).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Another process'),
  });
  expect((await demo.stop('SIGINT')).code).toBe(0);
  await expectClosed(redisPort);

  const withoutRedis = await startReplica({ ...env, PATH: folder.path });
  await eventually(() => expect(withoutRedis.logs()).toContain('caching in memory only'));
  expect(
    await withoutRedis.client.as(token).data(`{
      event(id: ${id}) { priceCents viewCount } events { totalCount } session { scrollPosition }
    }`),
  ).toEqual({
    event: { priceCents: 5, viewCount: 1 },
    events: { totalCount: 501 },
    session: { scrollPosition: 12 },
  });
});
