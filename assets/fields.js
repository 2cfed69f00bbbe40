import { bar, byId, fill, html, inOrderOf, isInUse, key, svg } from './dom.js';
import { count, duration, lifetime, percent } from './format.js';

/** @typedef {import('../src/index.js').FieldTuning} Field */

const TIERS = {
  response: 'Whole response',
  memory: 'Memory',
  redis: 'Redis',
  flight: 'Shared load',
  source: 'Miss',
};

const DRAG_PIXELS = 12;

/** @type {readonly Field[]} */
let fields = [];
/** @type {Set<string>} */
const opened = new Set();

/** @param {Field['advice']} advice */
function verdictOf({ action, maxAge = 0 }) {
  return {
    wait: 'Watching',
    keep: 'Keep',
    lengthen: `Raise to ${lifetime(maxAge)}`,
    shorten: `Lower to ${lifetime(maxAge)}`,
    stop: 'Stop caching',
    'add-memory': 'Add memory',
  }[action];
}

/** @param {Field} field */
const causesOf = ({ misses }) =>
  Object.entries(misses)
    .filter(([, amount]) => amount > 0)
    .sort(([, one], [, other]) => other - one);

/** @param {Field} field */
function summary(field) {
  const { coordinate, maxAge, reads, tiers, hitRatio, savedMs, advice } = field;
  const toggle = { id: `field-${coordinate}`, 'aria-expanded': `${opened.has(coordinate)}` };
  const name = coordinate
    .split(/(?=\.)/)
    .flatMap((part, index) => [index > 0 && html('wbr', {}), part]);
  const shares = bar(Object.entries(tiers).map(([tier, amount]) => [tier, amount / reads]));
  return html(
    'tr',
    { 'data-field': coordinate, 'data-key': coordinate },
    html('th', { scope: 'row' }, html('button', toggle, ...name)),
    html('td', { class: 'number', 'data-label': 'maxAge' }, lifetime(maxAge)),
    html('td', { class: 'number', 'data-label': 'Reads' }, count(reads)),
    html(
      'td',
      { 'data-label': 'Hits' },
      html('div', { class: 'hits' }, html('span', {}, percent(hitRatio)), shares),
    ),
    html('td', { class: 'note minor' }, causesOf(field)[0]?.[0] ?? '–'),
    html('td', { class: 'number minor' }, duration(savedMs)),
    html(
      'td',
      { 'data-label': 'Advice' },
      html('span', { class: `advice ${advice.action}` }, verdictOf(advice)),
    ),
  );
}

/** A column for each lifetime. @param {Field} field */
function forecast({ predictions, maxAge, advice }) {
  const columns = predictions.flatMap((one, index) => {
    const [x, height] = [index * 40 + 20, Math.max(1, one.hitRatio * 60)];
    const kind = one.maxAge === maxAge ? 'now' : one.maxAge === advice.maxAge ? 'advised' : '';
    return svg(
      'g',
      { class: kind, 'text-anchor': 'middle' },
      svg('rect', { x: x - 15, y: 76 - height, width: 30, height, rx: 3 }),
      svg('text', { x, y: 71 - height }, percent(one.hitRatio).slice(0, -1)),
      svg('text', { x, y: 91 }, lifetime(one.maxAge).replace(' min', 'm').replace(' ', '')),
    );
  });
  return svg('svg', { class: 'forecast', viewBox: `0 0 ${columns.length * 40} 94` }, ...columns);
}

/** @param {Field} field */
function details(field) {
  const { coordinate, reason, change, staleness } = field.advice;
  const causes = causesOf(field).map(([cause, amount]) => `${count(amount)} ${cause}`);
  const advice = html(
    'div',
    {},
    html(
      'p',
      {},
      coordinate !== field.coordinate && html('b', {}, `All reads of ${coordinate}: `),
      reason,
    ),
    change &&
      html(
        'pre',
        {},
        change.location && html('span', { class: 'note' }, change.location),
        html('del', {}, change.from),
        html('ins', {}, change.to),
      ),
    staleness && html('p', {}, html('b', {}, 'Staleness: '), staleness),
    html('p', { class: 'note' }, `Misses: ${causes.join(', ') || 'none'}.`),
  );
  const caption = `Predicted hits (%) at each maxAge. Best possible: ${percent(field.best.hitRatio)}.`;
  const figure = html(
    'figure',
    {},
    html('figcaption', { class: 'note' }, caption),
    forecast(field),
  );
  return html(
    'tr',
    { class: 'details', 'data-key': `${field.coordinate} details` },
    html('td', { colspan: 7 }, html('div', {}, advice, figure)),
  );
}

function draw() {
  const rows = fields.flatMap((field) => [
    summary(field),
    opened.has(field.coordinate) && details(field),
  ]);
  const empty = 'No cached field has been read yet. Send a query, and it shows here.';
  fill(
    'fields',
    ...rows,
    rows.length === 0 && html('tr', {}, html('td', { colspan: 7, class: 'note' }, empty)),
  );
}

/** Fields with advice come first, but no row moves from under the pointer. @param {readonly Field[]} latest */
export function showFields(latest) {
  const held = isInUse(byId('fields')) ? fields : [];
  const advised = latest.filter(({ advice }) => !['keep', 'wait'].includes(advice.action));
  fields = inOrderOf(latest, [...held, ...advised], ({ coordinate }) => coordinate);
  draw();
}

fill('tiers', ...Object.entries(TIERS).map(([tier, name]) => key(tier, name)));

let pressedX = 0;
byId('fields').addEventListener('pointerdown', ({ clientX }) => (pressedX = clientX));
byId('fields').addEventListener('click', ({ target, detail, clientX }) => {
  // Dragging across a row to select its text ends in a click too. A key's click has no detail.
  if (detail > 0 && Math.abs(clientX - pressedX) > DRAG_PIXELS) return;
  const coordinate = /** @type {Element} */ (target).closest('tr')?.dataset['field'];
  if (!coordinate) return;
  if (!opened.delete(coordinate)) opened.add(coordinate);
  draw();
});
