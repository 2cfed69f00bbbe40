// The load generator: raw sockets, cheap enough to share a core with the stores.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { percentile } from '../statistics.js';

export interface Call {
  /** The whole HTTP request. */
  message: Buffer;
  /** Text that the right answer contains. */
  expected: Buffer;
}

export interface Load {
  next: () => Call;
  connections: number;
  /** The run ends at whichever limit comes first, once every request sent is answered. */
  seconds?: number;
  requests?: number;
  /** Paces the requests. Without it, each connection sends its next one as soon as it can. */
  perSecond?: number;
}

export interface Run {
  requests: number;
  seconds: number;
  /** Answers with `X-Cache: HIT` or `STALE`. */
  hits: number;
  p50Ms: number;
  p99Ms: number;
  slowestHitMs: number;
}

const SILENCE_LIMIT_MS = 30_000;
/** Node accepts one connection a turn of its event loop, so under load the last would wait long. */
const ACCEPT_MS = 20;
const END_OF_HEAD = Buffer.from('\r\n\r\n');
const LAST_CHUNK = Buffer.from('\r\n0\r\n\r\n');
const ERRORS = Buffer.from('"errors":[');
const readBuffer = Buffer.alloc(256 * 1024);

/** The head of the response in `received`, once its body has arrived too. */
function completeHead(received: Buffer) {
  const headLength = received.indexOf(END_OF_HEAD);
  if (headLength < 0) return undefined;
  const head = received.toString('latin1', 0, headLength);
  const bodyLength = /\ncontent-length: (\d+)/i.exec(head)?.[1];
  const isComplete = bodyLength
    ? received.length >= headLength + END_OF_HEAD.length + Number(bodyLength)
    : received.subarray(-LAST_CHUNK.length).equals(LAST_CHUNK);
  return isComplete ? head : undefined;
}

/** Opens a connection that reports each whole response. Its bytes last only for that call. */
function openConnection(port: number, onResponse: (head: string, response: Buffer) => void) {
  let partial: Buffer | undefined;
  function callback(length: number) {
    const chunk = readBuffer.subarray(0, length);
    const received = partial ? Buffer.concat([partial, chunk]) : chunk;
    const head = completeHead(received);
    partial = head === undefined ? Buffer.from(received) : undefined;
    if (head !== undefined) onResponse(head, received);
    return true;
  }
  // Reading into one buffer skips the stream machinery.
  return connect({
    host: '127.0.0.1',
    port,
    noDelay: true,
    onread: { buffer: readBuffer, callback },
  });
}

/**
 * Sends the load, and rejects at the first answer that is not the expected one. Several ports
 * share the connections evenly.
 */
export async function drive(target: number | number[], load: Load): Promise<Run> {
  const { next, connections, seconds = Infinity, requests = Infinity, perSecond = Infinity } = load;
  const ports = [target].flat();
  const latencies: number[] = [];
  const sockets: Socket[] = [];
  const starters: (() => void)[] = [];
  let sent = 0;
  let hits = 0;
  let slowestHitMs = 0;
  let start = 0;

  const loop = (port: number) =>
    new Promise<void>((resolve, reject) => {
      let call: Call;
      let sentAt = start;
      function sendNext() {
        const elapsedMs = performance.now() - start;
        const dueMs = Math.max(elapsedMs, (1000 * sent) / perSecond);
        if (sent >= requests || dueMs >= seconds * 1000) return resolve();
        sent++;
        if (dueMs > elapsedMs) setTimeout(send, dueMs - elapsedMs);
        else send();
      }
      function send() {
        call = next();
        sentAt = performance.now();
        socket.write(call.message);
      }
      const socket = openConnection(port, (head, response) => {
        const ms = performance.now() - sentAt;
        latencies.push(ms);
        if (/\nx-cache: (HIT|STALE)/i.test(head)) {
          hits++;
          slowestHitMs = Math.max(slowestHitMs, ms);
        }
        const isOk = head.startsWith('HTTP/1.1 200') && !response.includes(ERRORS);
        if (isOk && response.includes(call.expected)) return sendNext();
        const exchange = [call.message, response].join('\n\n');
        reject(new Error(`Expected ${call.expected.toString()} and no errors:\n\n${exchange}`));
      });
      sockets.push(socket);
      starters.push(sendNext);
      socket.on('error', reject);
      socket.on('close', () => reject(new Error('A connection closed, or its answer never came.')));
    });

  const closeAll = () => sockets.forEach((socket) => socket.destroy());
  let sentAtLastCheck = 0;
  const watchdog = setInterval(() => {
    if (sent === sentAtLastCheck) closeAll();
    sentAtLastCheck = sent;
  }, SILENCE_LIMIT_MS);
  async function startTogether() {
    await Promise.all(sockets.map((socket) => once(socket, 'connect')));
    await sleep(ACCEPT_MS);
    start = performance.now();
    for (const starter of starters) starter();
  }
  try {
    const loops = Array.from({ length: connections }, (_, i) => loop(ports[i % ports.length] ?? 0));
    await Promise.all([...loops, startTogether()]);
  } finally {
    clearInterval(watchdog);
    closeAll();
  }

  const elapsed = (performance.now() - start) / 1000;
  return {
    requests: sent,
    seconds: elapsed,
    hits,
    p50Ms: percentile(latencies, 0.5),
    p99Ms: percentile(latencies, 0.99),
    slowestHitMs,
  };
}
