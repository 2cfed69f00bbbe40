import { bar, fill, html } from './dom.js';
import { count, plural, size, span, time } from './format.js';

/** @typedef {import('../src/index.js').Report} Report */
/** @typedef {[tone: 'good' | 'warn' | 'bad' | 'plain', text: string]} State */

/** Worst first. @type {Record<Report['replicas'][number]['redis'], State>} */
const BREAKER = {
  open: ['bad', 'Redis breaker open'],
  recovering: ['warn', 'Redis recovering'],
  trusted: ['good', 'Redis breaker closed'],
  none: ['plain', 'No Redis'],
};

/** @type {Record<Report['replicas'][number]['outbox'], State>} */
const OUTBOX = {
  failing: ['bad', 'Outbox unreadable'],
  current: ['good', 'Outbox current'],
  none: ['plain', 'No outbox'],
};

/** @param {State} state @param {string} [title] */
const pill = ([tone, text], title = '') => html('span', { class: `pill ${tone}`, title }, text);

/** @param {Report} report @param {'redis' | 'outbox'} part @param {Record<string, State>} states */
function worstOf({ replicas }, part, states) {
  const [worst] = Object.entries(states).flatMap(([name, [tone, text]]) => {
    const names = replicas.filter((one) => one[part] === name).map((one) => one.name);
    const where = names.length < replicas.length ? ` on ${names.length}` : '';
    return names.length > 0 ? pill([tone, text + where], names.join(', ')) : [];
  });
  return worst;
}

/** @param {string} tone @param {string} what @param {string} why */
function fault(tone, what, why) {
  const parts = why.split('`').map((part, index) => (index % 2 ? html('code', {}, part) : part));
  return html('li', { class: tone }, html('b', {}, what), ' ', ...parts);
}

/** @param {string} name @param {string} value @param {string} note @param {Element} [meter] */
const fact = (name, value, note, meter) =>
  html(
    'div',
    {},
    html('dt', {}, name),
    html('dd', {}, value),
    html('dd', { class: 'note' }, meter, note),
  );

/** @param {string} name @param {string} kind @param {Report['memory']} memory */
function memoryFact(name, kind, { bytes, limitBytes, evictions }) {
  const limit = limitBytes > 0 ? `Limit ${size(limitBytes)}` : 'No limit';
  const meter = limitBytes > 0 ? bar([[kind, bytes / limitBytes]]) : undefined;
  return fact(name, size(bytes), `${limit}, ${plural(evictions, 'eviction')}`, meter);
}

/** @param {Report['recent'][number]} invalidation */
function invalidationItem({ at, kind, detail, tags, more }) {
  const lead = {
    invalidated: '',
    cleared: `All of memory: ${detail}`,
    violation: `Wrong entry of ${detail} evicted`,
  }[kind];
  const parts = [
    lead && html('span', {}, lead),
    ...tags.map((tag) => html('code', {}, tag)),
    more > 0 && html('span', { class: 'note' }, `+${count(more)}`),
  ];
  return html(
    'li',
    { class: kind, 'data-key': `${at} ${tags.join()}` },
    html('time', { class: 'note' }, time(at)),
    html('div', {}, ...parts),
  );
}

/** Takes the labels down, since they no longer describe the present. @param {number} since */
export function showHealthUnknown(since) {
  fill('status', pill(['warn', `Health unknown since ${time(since)}`]));
}

/** @param {Report} report */
export function showHealth(report) {
  const { scope, replicas, silent, audits, memory, redisMemory, backlog, recent } = report;
  const whose = scope === 'all' ? plural(replicas.length, 'replica') : 'This replica only';
  const { violation } = audits;
  const suspended = [...new Map(replicas.flatMap((one) => Object.entries(one.suspended ?? {})))];
  const unpurged = [...new Set(replicas.flatMap((one) => one.failingPurges))];
  fill(
    'status',
    pill(['plain', whose], replicas.map(({ name }) => name).join(', ')),
    silent.length > 0 &&
      pill(['warn', `${plural(silent.length, 'replica')} silent`], silent.join(', ')),
    worstOf(report, 'redis', BREAKER),
    worstOf(report, 'outbox', OUTBOX),
    suspended.length > 0 && pill(['warn', `${plural(suspended.length, 'table')} not cached`]),
    unpurged.length > 0 && pill(['bad', 'CDN purges failing']),
    violation > 0 && pill(['bad', plural(violation, 'audit violation')]),
  );
  fill(
    'faults',
    ...unpurged.map((cdn) =>
      fault(
        'bad',
        `Purges do not reach ${cdn}.`,
        'It may be serving old answers. The log gives the cause.',
      ),
    ),
    ...suspended.map(([table, problem]) =>
      fault('warn', `The table ${table} is not being cached.`, problem),
    ),
  );

  for (const id of ['fields-when', 'statements-when', 'health-when'])
    fill(id, `since start, ${span(report.watchedSeconds)}`);
  const checked = Object.values(audits).reduce((sum, amount) => sum + amount);
  fill(
    'health',
    fact(
      'Freshness audit',
      plural(violation, 'violation'),
      `${plural(checked, 'hit')} compared with the source`,
    ),
    memoryFact('Process memory', 'memory', memory),
    redisMemory && memoryFact('Redis memory', 'redis', redisMemory),
    backlog > 0 && fact('Backlog', plural(backlog, 'write'), 'Not yet relayed to Redis'),
  );
  fill(
    'recent',
    ...recent.map(invalidationItem),
    recent.length === 0 && html('li', { class: 'note' }, 'None yet.'),
  );
}
