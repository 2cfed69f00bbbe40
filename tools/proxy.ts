import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort } from './processes.js';

/** Sees the traffic of one connection, and may keep its replies back. */
export interface Tap {
  onRequest(chunk: Buffer): void;
  onReply(chunk: Buffer): void;
  isHolding(): boolean;
}

export type FaultProxy = Awaited<ReturnType<typeof startProxy>>;

/** One direction of a connection. Bytes, and the close that follows them, keep their order. */
function createLane(from: Socket, to: Socket, isHeld: () => boolean, delayMs: () => number) {
  const queue: { chunk: Buffer | 'end'; due: boolean }[] = [];
  function flush() {
    while (queue[0]?.due && !isHeld()) {
      const { chunk } = queue[0];
      queue.shift();
      if (chunk === 'end') to.end();
      else to.write(chunk);
    }
  }
  function enqueue(chunk: Buffer | 'end') {
    const item = { chunk, due: false };
    const deliver = () => {
      item.due = true;
      flush();
    };
    queue.push(item);
    if (delayMs() > 0) setTimeout(deliver, delayMs()).unref();
    else deliver();
  }
  from.on('data', enqueue).on('close', () => enqueue('end'));
  return flush;
}

/** A loopback TCP proxy in front of the server at `targetUrl`, with faults to switch on and off. */
export async function startProxy(targetUrl: string, createTap?: (flush: () => void) => Tap) {
  const healthy = { holdReplies: false, holdRequests: false, delayMs: 0, refuse: false };
  const faults = { ...healthy };
  const sockets = new Set<Socket>();
  const lanes = new Map<Socket, () => void>();
  let target = new URL(targetUrl);

  const flush = () => lanes.forEach((flushLane) => flushLane());
  const cut = () => sockets.forEach((socket) => socket.destroy());
  function change(changes: Partial<typeof faults>) {
    Object.assign(faults, changes);
    flush();
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (faults.refuse) return void client.resetAndDestroy();
    const upstream = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      // Either side may vanish: that is what the proxy is for.
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        lanes.delete(socket);
      });
    }
    const tap = createTap?.(flush);
    client.on('data', (chunk) => tap?.onRequest(chunk));
    upstream.on('data', (chunk) => tap?.onReply(chunk));
    const requestsHeld = () => faults.holdRequests;
    const repliesHeld = () => faults.holdReplies || tap?.isHolding() === true;
    lanes.set(
      upstream,
      createLane(client, upstream, requestsHeld, () => 0),
    );
    lanes.set(
      client,
      createLane(upstream, client, repliesHeld, () => faults.delayMs),
    );
  });
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const url = new URL(targetUrl);
  url.host = `127.0.0.1:${port}`;

  return {
    /** The target's URL, with the proxy's address. */
    url: url.href,
    port,
    /** Commands reach the server and run, and their replies wait. */
    hold: () => change({ holdReplies: true }),
    /** Commands wait, and reach the server late, even if their client has gone. */
    holdRequests: () => change({ holdRequests: true }),
    release: () => change({ holdReplies: false, holdRequests: false }),
    delay: (delayMs: number) => change({ delayMs }),
    /** Drops the open connections, with anything held; new ones are accepted. */
    cut,
    /** Drops the open connections, and resets new ones until `restore`. */
    refuse() {
      cut();
      change({ refuse: true });
    },
    restore: () => change(healthy),
    /** Sends new connections to another server, as a failover behind one address does. */
    retarget(nextUrl: string) {
      target = new URL(nextUrl);
    },
    async stop() {
      cut();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
