import { byId, fill, html, key, svg } from './dom.js';
import { count, duration, percent, plural, span, time } from './format.js';

/** @typedef {import('../src/index.js').Report} Report */
/** @typedef {Report['window']} Period */
/** @typedef {(period: Period) => number | null} Measure */
/** @typedef {{ measure: Measure, kind: string, filled?: boolean }} Series */
/** @typedef {{ ticks: number[], label: (tick: number) => string, place: (value: number) => number }} Scale */

const [HEIGHT, LEFT, TOP, BOTTOM] = [128, 50, 8, 20];
const CARDS = ['hits', 'latency', 'load'];
const SHORTEST_SPAN_MS = 60_000;

/** @type {readonly Period[]} */
let history = [];
/** All of the history together. @type {Period | undefined} */
let whole;
/** Where the pointer is, from 0 to 1 along the charts. @type {number | undefined} */
let pointer;

/** @satisfies {Record<string, Measure>} */
const MEASURES = {
  hitRatio: ({ reads, misses }) => (reads > 0 ? 1 - misses / reads : null),
  readRate: ({ reads, uncached, seconds }) => (reads + uncached) / seconds,
  loadRate: ({ loads, uncached, seconds }) => (loads + uncached) / seconds,
  p50: ({ p50Ms }) => p50Ms,
  p95: ({ p95Ms }) => p95Ms,
  p99: ({ p99Ms }) => p99Ms,
};

/** @param {Measure} measure */
const valuesOf = (measure) => history.flatMap((period) => measure(period) ?? []);

/** @param {number} low @param {number} high @param {Scale['label']} label @returns {Scale} */
const linear = (low, high, label) => ({
  ticks: [low, (low + high) / 2, high],
  label,
  place: (value) => (value - low) / (high - low),
});

function ratioScale() {
  const least = Math.min(...valuesOf(MEASURES.hitRatio));
  const low = [0.9, 0.8, 0.5].find((floor) => floor <= least) ?? 0;
  return linear(low, 1, (tick) => `${Math.round(tick * 100)}%`);
}

function rateScale() {
  const most = Math.max(2, ...valuesOf(MEASURES.readRate), ...valuesOf(MEASURES.loadRate));
  const step = 10 ** Math.floor(Math.log10(most));
  return linear(0, Math.ceil(most / step) * step, (tick) => `${count(tick)}/s`);
}

/** Logarithmic, since a hit and a miss are orders of magnitude apart. @returns {Scale} */
function latencyScale() {
  const low = Math.floor(Math.log10(Math.min(0.1, ...valuesOf(MEASURES.p50))));
  const high = Math.ceil(Math.log10(Math.max(10, ...valuesOf(MEASURES.p99))));
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index)),
    label: duration,
    place: (value) => (Math.log10(value) - low) / (high - low),
  };
}

function timeSpan() {
  const end = history.at(-1)?.at ?? Date.now();
  return { end, spanMs: Math.max(SHORTEST_SPAN_MS, end - (history[0]?.at ?? end)) };
}

/** The step nearest to the pointer. */
function pointedAt() {
  if (pointer === undefined) return undefined;
  const { end, spanMs } = timeSpan();
  const at = end - (1 - pointer) * spanMs;
  return history.toSorted((one, other) => Math.abs(one.at - at) - Math.abs(other.at - at))[0];
}

/** @param {string} id @param {Scale} scale @param {Series[]} allSeries */
function chart(id, scale, allSeries) {
  const width = byId(id).clientWidth;
  const { end, spanMs } = timeSpan();
  const floor = HEIGHT - BOTTOM;
  /** @param {number} at */
  const x = (at) => (width - 2 - ((end - at) / spanMs) * (width - 2 - LEFT)).toFixed(1);
  /** @param {number} value */
  const y = (value) => (floor - scale.place(value) * (floor - TOP)).toFixed(1);

  const grid = scale.ticks.flatMap((tick) => [
    svg('path', { class: 'grid', d: `M${LEFT} ${y(tick)}H${width}` }),
    svg('text', { x: LEFT - 7, y: y(tick), dy: 4, 'text-anchor': 'end' }, scale.label(tick)),
  ]);
  const curves = allSeries.flatMap(({ measure, kind, filled }) => {
    // A pause in the traffic breaks the line.
    const stretches = history
      .map((period) => {
        const value = measure(period);
        return value === null ? '|' : `${x(period.at)},${y(value)} `;
      })
      .join('')
      .split('|')
      .filter(Boolean);
    const line = stretches.map((points) => `M${points}h0`).join('');
    const area = stretches.map((points) => `M${points}V${floor}H${parseFloat(points)}Z`).join('');
    return [
      filled && svg('path', { class: `area ${kind}`, d: area }),
      svg('path', { class: `line ${kind}`, d: line }),
    ];
  });
  const pointed = pointedAt();
  return svg(
    'svg',
    { class: 'chart', viewBox: `0 0 ${width} ${HEIGHT}`, height: HEIGHT, 'aria-hidden': 'true' },
    ...grid,
    ...curves,
    pointed && svg('path', { class: 'cursor', d: `M${x(pointed.at)} ${TOP}V${floor}` }),
    svg('text', { x: LEFT, y: HEIGHT - 2 }, time(end - spanMs)),
    svg('text', { x: width, y: HEIGHT - 2, 'text-anchor': 'end' }, time(end)),
  );
}

/** @param {string} figure @param {string} caption @param {Element[]} keys */
const headline = (figure, caption, ...keys) => [
  html('p', { class: 'figure' }, html('strong', {}, figure), caption),
  html('p', { class: 'legend' }, ...keys),
];

/** The three headlines cover one period: the whole history, or the step under the pointer. */
function draw() {
  const pointed = pointedAt();
  const period = pointed ?? whole;
  if (!period) return;
  const { at, seconds, requests, reads, misses, loads, uncached, p50Ms, p95Ms, p99Ms } = period;
  const when = pointed ? `${span(seconds)} to ${time(at)}` : `last ${span(seconds)}`;
  /** @param {number} part @param {number} all */
  const share = (part, all) => (all > 0 ? percent(Math.max(0, part) / all) : '–');
  /** @param {number | null} ms */
  const latency = (ms) => (ms === null ? '–' : duration(ms));
  const passed = uncached > 0 ? `, ${count(uncached)} not cached` : '';

  for (const card of CARDS) fill(`${card}-when`, when);
  fill(
    'hits',
    ...headline(
      share(reads - misses, reads),
      `of ${plural(reads, 'read')} hit`,
      html('span', {}, `${count(misses)} missed`),
      html('span', {}, rateNow()),
    ),
    chart('hits', ratioScale(), [{ measure: MEASURES.hitRatio, kind: 'response', filled: true }]),
  );
  fill(
    'latency',
    ...headline(
      latency(p50Ms),
      `median of ${plural(requests, 'request')}`,
      key('response', 'p50'),
      key('redis', `p95 ${latency(p95Ms)}`),
      key('source', `p99 ${latency(p99Ms)}`),
    ),
    chart('latency', latencyScale(), [
      { measure: MEASURES.p99, kind: 'source' },
      { measure: MEASURES.p95, kind: 'redis' },
      { measure: MEASURES.p50, kind: 'response' },
    ]),
  );
  fill(
    'load',
    ...headline(
      share(reads - loads, reads + uncached),
      'of reads cost no load',
      key('response', plural(reads + uncached, 'read')),
      key('source', `${count(misses)} missed, ${count(loads - misses)} refreshed${passed}`),
    ),
    chart('load', rateScale(), [
      { measure: MEASURES.readRate, kind: 'response', filled: true },
      { measure: MEASURES.loadRate, kind: 'source', filled: true },
    ]),
  );
}

/** A mean over the whole history would hide a burst, so this is of one step. */
function rateNow() {
  const pointed = pointedAt();
  const step = pointed ?? history.at(-1);
  if (!step) return '';
  const rate = `${count(step.requests / step.seconds)} requests/s`;
  return pointed ? rate : `${rate} in the last ${span(step.seconds)}`;
}

/** @param {Report} report */
export function showTrends(report) {
  history = report.history;
  whole = report.window;
  draw();
}

addEventListener('resize', draw);
for (const card of CARDS.map(byId)) {
  card.addEventListener('pointermove', ({ clientX }) => {
    const { left, width } = card.getBoundingClientRect();
    pointer = (clientX - left - LEFT) / (width - LEFT);
    draw();
  });
  card.addEventListener('pointerleave', () => {
    pointer = undefined;
    draw();
  });
}
