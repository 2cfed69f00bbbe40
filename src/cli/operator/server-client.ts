import { InvalidArgumentError, Option } from 'commander';
import { readOperatorSettings } from '../../app/operator.js';
import { parseEnv, wholeNumber } from '../../app/env.js';

const TIMEOUT_MS = 15_000;

/** Takes the address as people have it: bare, or that of the API or the live page. */
function parseServer(text: string): URL {
  const full = /^\w+:\/\//.test(text.trim()) ? text.trim() : `http://${text.trim()}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new InvalidArgumentError('Expected an address such as http://localhost:4000.');
  }
  url.pathname = url.pathname.replace(/(\/(graphql|cache|metrics))?\/*$/, '/');
  return url;
}

export const serverOption = () =>
  new Option('--url <url>', 'the running server (default: PORT on this machine)').argParser(
    parseServer,
  );

function localServer(): URL {
  const { PORT } = parseEnv(process.env, { PORT: wholeNumber(0, 65_535).default(4000) });
  return new URL(`http://127.0.0.1:${PORT}/`);
}

/** Calls one of a running server's operator paths. The token comes from ADMIN_TOKEN. */
export async function askServer<Answer>(
  server: URL | undefined,
  path: string,
  body?: object,
): Promise<Answer> {
  const url = new URL(path, server ?? localServer());
  const token = readOperatorSettings(process.env).ADMIN_TOKEN;
  const response = await fetch(url, {
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    headers: {
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
    },
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error) => {
    const { message } = error.cause instanceof Error ? error.cause : error;
    throw new Error(`Cannot reach ${url.origin} (${message}). Start the server, or give --url.`);
  });
  if (response.status === 401) {
    throw new Error(
      `${url.origin} ${token ? 'refused the token' : 'needs a token'}. Set ADMIN_TOKEN to the server's.`,
    );
  }
  const answer = (await response.json().catch(() => undefined)) as { error?: string } | undefined;
  if (response.status === 404 || !answer) {
    throw new Error(
      `${url.href} answered ${response.status}, and not as Frescor's operator pages do. They are off unless the server has ADMIN_TOKEN set.`,
    );
  }
  if (!response.ok) throw new Error(answer.error ?? `${url.href} answered ${response.status}.`);
  return answer as Answer;
}
