import { bar, byId, fill, html, inOrderOf, isInUse } from './dom.js';
import { count, percent } from './format.js';

/** @typedef {import('../src/index.js').Report['statements'][number]} Statement */

/** @type {readonly Statement[]} */
let statements = [];
/** @type {Set<string>} */
const opened = new Set();

/** @param {Statement} statement */
function item({ id, text, summary, dependsOn, hits, misses, passed, reason }) {
  const runs = hits + misses + passed;
  const isOpen = opened.has(id);
  const parts = [`${count(hits)} hit`, `${count(misses)} missed`, `${count(passed)} not cached`];
  return html(
    'li',
    { 'data-key': id, 'data-statement': id },
    html('button', { 'aria-expanded': `${isOpen}` }, html('code', {}, isOpen ? text : summary)),
    html(
      'div',
      { class: 'hits' },
      html('span', {}, percent(runs && hits / runs)),
      bar([
        ['response', runs && hits / runs],
        ['source', runs && misses / runs],
      ]),
    ),
    html(
      'div',
      { class: 'note' },
      dependsOn.length > 0 &&
        html('p', {}, html('b', {}, 'Depends on '), `${dependsOn.join('; ')}.`),
      reason &&
        html(
          'p',
          { class: 'warn' },
          html('b', {}, passed < runs ? 'Sometimes not cached. ' : 'Not cached. '),
          reason,
        ),
    ),
    html('p', { class: 'note' }, parts.join(', ')),
  );
}

const draw = () => fill('statements', ...statements.map(item));

/** @param {readonly Statement[]} latest */
export function showStatements(latest) {
  statements = inOrderOf(latest, isInUse(byId('statements')) ? statements : [], ({ id }) => id);
  byId('by-statement').hidden = latest.length === 0;
  draw();
}

byId('statements').addEventListener('click', ({ target }) => {
  const id = /** @type {Element} */ (target).closest('button')?.parentElement?.dataset['statement'];
  if (!id) return;
  if (!opened.delete(id)) opened.add(id);
  draw();
});
