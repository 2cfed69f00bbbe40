// The most that node:http can do: it replays stored bytes, with no GraphQL and no Redis. Answers
// are gathered and sent once a turn of the event loop, which is faster than sending each at once.
import { createServer } from 'node:http';

const stored = new Map();
let waiting = [];

function answerAll() {
  const batch = waiting;
  waiting = [];
  for (const [response, bytes] of batch) {
    response.writeHead(200, {
      'content-type': 'application/json; charset=utf-8',
      'content-length': bytes.length,
    });
    response.end(bytes);
  }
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
      if (waiting.push([response, stored.get(key)]) === 1) setImmediate(answerAll);
    }
    if (stored.has(key)) enqueue();
    else void store(key, body, request.headers).then(enqueue);
  });
}).listen(Number(process.env.PORT), '127.0.0.1');
