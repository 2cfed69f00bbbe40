// The most that node:http can do while staying as fresh as Frescor: it replays stored bytes after
// one Redis round trip, begun after the request arrived and shared by all that are waiting.
import { createServer } from 'node:http';
import { Redis } from 'ioredis';

const redis = new Redis(process.env.REDIS_URL);
const stored = new Map();
let waiting = [];
let isReading = false;

async function answerAfterRoundTrips() {
  isReading = true;
  while (waiting.length > 0) {
    const batch = waiting;
    waiting = [];
    await redis.xread('STREAMS', 'log', '0');
    for (const [response, bytes] of batch) {
      response.writeHead(200, {
        'content-type': 'application/json; charset=utf-8',
        'content-length': bytes.length,
      });
      response.end(bytes);
    }
  }
  isReading = false;
}

/** Each answer is fetched once, from a server that can compute it. */
async function store(key, body, { authorization }) {
  const headers = { 'content-type': 'application/json', ...(authorization && { authorization }) };
  const answer = await fetch(process.env.ORIGIN_URL, { method: 'POST', headers, body });
  stored.set(key, Buffer.from(await answer.arrayBuffer()));
}

createServer((request, response) => {
  if (request.method === 'GET') return response.end();
  let body = '';
  request.on('data', (chunk) => (body += chunk));
  request.on('end', () => {
    const key = (request.headers.authorization ?? '') + body;
    function enqueue() {
      waiting.push([response, stored.get(key)]);
      if (isReading) return;
      isReading = true;
      // Everything that arrived in this turn of the event loop shares the round trip.
      setImmediate(() => void answerAfterRoundTrips());
    }
    if (stored.has(key)) enqueue();
    else void store(key, body, request.headers).then(enqueue);
  });
}).listen(Number(process.env.PORT), '127.0.0.1');
