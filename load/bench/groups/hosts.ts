// Warm reads in the servers that people run: beside another plugin, on Express, and on Yoga.
import assert from 'node:assert/strict';
import type { Dataset } from '../dataset.js';
import { ask, type Request } from '../requests.js';
import type { Row } from '../stage.js';
import type { Subject } from '../subjects.js';
import { readEvent, WARM } from '../traffic.js';
import { takeTurns } from '../turns.js';
import { startChecked, warmPlayer } from './warm.js';

/** A server that let hits slip past the observing plugin would have done less than its peer. */
async function checkHitsAreObserved({ port }: Subject) {
  const observed = async () =>
    Number(await (await fetch(`http://127.0.0.1:${port}/readyz`)).text());
  const before = await observed();
  for (let count = 0; count < 5; count++) await ask(port, readEvent(1));
  assert.equal((await observed()) - before, 5, 'The plugin must see every request.');
}

const hosted = (title: string, requests: (data: Dataset) => Request[]): Row => ({
  title,
  subjects: [
    'handler-http',
    'plugin-http',
    'apollo-http',
    'handler-express',
    'plugin-express',
    'apollo-express',
    'plugin-yoga',
    'yoga-memory',
  ],
  run: (stage, names, row) =>
    takeTurns(stage, row, names, async (name) => {
      const subject = await startChecked(stage, name);
      if (!name.includes('yoga')) await checkHitsAreObserved(subject);
      return warmPlayer(subject, requests(subject.data));
    }),
});

export const HOST_ROWS = {
  'hosts-event': hosted('Warm event', WARM.event),
  'hosts-listing': hosted('Warm listing', WARM.listing),
  'hosts-feed': hosted('Warm feed', WARM.feed),
};
