import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';

const DEADLINE_MS = 10_000;
// Idle connections are closed from this side first, so that none is reused as the server ends it.
const agent = new Agent({ keepAlive: true, timeout: 4000 });

export interface Operation {
  query: string;
  variables?: Record<string, unknown>;
  token?: string;
}

/** The operation's data. Any GraphQL error, HTTP error or missed deadline rejects. */
export async function send<Data>(url: string, { token, ...body }: Operation): Promise<Data> {
  const headers = {
    'content-type': 'application/json',
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const answer = await new Promise((resolve, reject) => {
    const sent = request(url, { method: 'POST', agent, headers }, (reply) => resolve(json(reply)));
    const timer = setTimeout(() => sent.destroy(new Error('No answer in time')), DEADLINE_MS);
    sent.on('error', reject).on('close', () => clearTimeout(timer));
    sent.end(JSON.stringify(body));
  });
  const { data, errors } = answer as { data?: Data; errors?: { message: string }[] };
  if (errors || !data) throw new Error(errors?.[0]?.message ?? JSON.stringify(answer));
  return data;
}

export type Versioned = { id: string; version: number };

/** An event's price serves as its version. */
export const EVENT_FIELDS = '{ id title city startsAt version: priceCents }';

/** Reads several events by id, one alias each. */
export function eventsById(ids: readonly number[]): Operation {
  const parameters = ids.map((_, index) => `$e${index}: ID!`);
  const fields = ids.map((_, index) => `e${index}: event(id: $e${index}) ${EVENT_FIELDS}`);
  return {
    query: `query (${parameters.join()}) { ${fields.join(' ')} }`,
    variables: Object.fromEntries(ids.map((id, index) => [`e${index}`, id])),
  };
}
