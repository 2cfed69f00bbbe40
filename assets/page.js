import { showTrends } from './charts.js';
import { byId, fill } from './dom.js';
import { showFields } from './fields.js';
import { showHealth } from './health.js';

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10_000;
const TOKEN = 'frescor-operator-token';

class NeedsToken extends Error {}

/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} path @param {object} [body] */
async function ask(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const response = await fetch(`cache/${path}`, {
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    headers: {
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
    },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error('The server is not answering.');
  });
  if (response.status === 401) throw new NeedsToken(token ? 'The server refused that token.' : '');
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer) return answer;
  throw new Error(answer?.error ?? `The server answered ${response.status}.`);
}

/** Shows the latest report, again and again until the server asks for a token. */
async function refresh() {
  try {
    /** @type {import('../src/index.js').Report} */
    const report = await ask('report');
    byId('live').hidden = false;
    showHealth(report);
    showTrends(report.history);
    showFields(report.fields);
    fill('problem');
  } catch (error) {
    fill('problem', /** @type {Error} */ (error).message);
    if (error instanceof NeedsToken) return askForToken();
  }
  setTimeout(() => requestAnimationFrame(() => void refresh()), REFRESH_MS);
}

function askForToken() {
  sessionStorage.removeItem(TOKEN);
  fill('status');
  byId('live').hidden = true;
  byId('sign-in').hidden = false;
  input('token').value = '';
  input('token').focus();
}

async function purge() {
  const tag = input('tag').value.trim();
  try {
    /** @type {import('../src/index.js').PurgeResult} */
    const { unfamiliar } = await ask('purge', { tags: [tag] });
    const doubt = unfamiliar.length > 0 && ' Nothing is known to use a tag like it.';
    fill('purged', `Purged ${tag}.`, doubt);
  } catch (error) {
    fill('purged', /** @type {Error} */ (error).message);
  }
}

byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  // Any other character would make the browser refuse the header, which looks like an outage.
  sessionStorage.setItem(
    TOKEN,
    input('token')
      .value.trim()
      .replace(/[^!-~]/g, '?'),
  );
  byId('sign-in').hidden = true;
  void refresh();
});

byId('purge').addEventListener('submit', (event) => {
  event.preventDefault();
  void purge();
});

void refresh();
