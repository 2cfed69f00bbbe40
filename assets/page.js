import { showTrends } from './charts.js';
import { byId, fill, html } from './dom.js';
import { showFields } from './fields.js';
import { showHealth, showHealthUnknown } from './health.js';
import { showStatements } from './statements.js';

const REFRESH_MS = 2000;
const TIMEOUT_MS = 10_000;
/** A report that is older than this is no longer shown as current. */
const CURRENT_MS = 5000;
const TOKEN = 'frescor-operator-token';

class NeedsToken extends Error {}
class Unreachable extends Error {}

/** When the report on show arrived; 0 if there is none. */
let shownAt = 0;
let purgeWasUnreachable = false;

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
    throw new Unreachable('The server is not answering.');
  });
  if (response.status === 401) throw new NeedsToken(token ? 'The server refused that token.' : '');
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer) return answer;
  // An answer with no reason in it is a proxy's, in place of a server that is down.
  throw answer?.error
    ? new Error(answer.error)
    : new Unreachable(`The server answered ${response.status}.`);
}

/** Shows the latest report, again and again until the server asks for a token. */
async function refresh() {
  try {
    /** @type {import('../src/index.js').Report} */
    const report = await ask('report');
    show(report);
  } catch (error) {
    fill('problem', /** @type {Error} */ (error).message);
    if (error instanceof NeedsToken) return askForToken();
    markAsOld();
  }
  // A hidden tab gets no frames, and so asks for nothing.
  setTimeout(() => requestAnimationFrame(() => void refresh()), REFRESH_MS);
}

/** @param {import('../src/index.js').Report} report */
function show(report) {
  shownAt = Date.now();
  byId('live').hidden = false;
  byId('live').classList.remove('old');
  showHealth(report);
  showTrends(report);
  showFields(report.fields);
  showStatements(report.statements);
  byId('by-field').hidden = report.fields.length === 0 && report.statements.length > 0;
  fill('problem');
  if (purgeWasUnreachable) fill('purged', 'The last purge got no answer. Send it again.');
}

function markAsOld() {
  if (!shownAt) return;
  byId('live').classList.add('old');
  showHealthUnknown(shownAt);
}

/** A server that hangs, or a tab that was hidden, gives no error to go by. */
function checkAge() {
  if (Date.now() - shownAt > CURRENT_MS) markAsOld();
}

function askForToken() {
  sessionStorage.removeItem(TOKEN);
  shownAt = 0;
  fill('status');
  byId('live').hidden = true;
  byId('sign-in').hidden = false;
  input('token').value = '';
  input('token').focus();
}

async function purge() {
  purgeWasUnreachable = false;
  fill('purged', 'Purging…');
  try {
    /** @type {import('../src/index.js').PurgeResult} */
    const { tags } = await ask('purge', { tags: [input('tag').value] });
    fill(
      'purged',
      ...tags.map(({ inUse, message }) => html('p', { class: inUse ? 'good' : 'warn' }, message)),
    );
  } catch (error) {
    purgeWasUnreachable = error instanceof Unreachable;
    fill('purged', html('p', { class: 'bad' }, /** @type {Error} */ (error).message));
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

setInterval(checkAge, 500);
document.addEventListener('visibilitychange', checkAge);
void refresh();
