import { byId, fill, html, key, svg } from './dom.js';
import { count, duration, percent, time } from './format.js';

/** @typedef {import('../src/index.js').Report['history'][number]} Moment */
/** @typedef {{ measure: keyof Moment, kind: string, filled?: boolean }} Series */
/** @typedef {{ ticks: number[], label: (tick: number) => string, place: (value: number) => number }} Scale */

const [HEIGHT, LEFT, TOP, BOTTOM] = [128, 50, 8, 20];
const SHORTEST_SPAN_MS = 60_000;

/** @type {readonly Moment[]} */
let history = [];
/** Where the pointer is, from 0 to 1 along the charts. @type {number | undefined} */
let pointer;

/** @param {keyof Moment} measure */
const valuesOf = (measure) => history.flatMap((moment) => moment[measure] ?? []);

/** @param {number} low @param {number} high @param {Scale['label']} label @returns {Scale} */
const linear = (low, high, label) => ({
  ticks: [low, (low + high) / 2, high],
  label,
  place: (value) => (value - low) / (high - low),
});

function ratioScale() {
  const least = Math.min(...valuesOf('hitRatio'));
  const low = [0.9, 0.8, 0.5].find((floor) => floor <= least) ?? 0;
  return linear(low, 1, (tick) => `${Math.round(tick * 100)}%`);
}

function rateScale() {
  const most = Math.max(2, ...valuesOf('readsPerSecond'), ...valuesOf('loadsPerSecond'));
  const step = 10 ** Math.floor(Math.log10(most));
  return linear(0, Math.ceil(most / step) * step, (tick) => `${count(tick)}/s`);
}

/** Logarithmic, since a hit and a miss are orders of magnitude apart. @returns {Scale} */
function latencyScale() {
  const low = Math.floor(Math.log10(Math.min(0.1, ...valuesOf('p50Ms'))));
  const high = Math.ceil(Math.log10(Math.max(10, ...valuesOf('p99Ms'))));
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index)),
    label: duration,
    place: (value) => (Math.log10(value) - low) / (high - low),
  };
}

function timeSpan() {
  const end = history.at(-1)?.at ?? Date.now();
  return { end, span: Math.max(SHORTEST_SPAN_MS, end - (history[0]?.at ?? end)) };
}

/** The moment nearest to the pointer. */
function pointedAt() {
  if (pointer === undefined) return undefined;
  const { end, span } = timeSpan();
  const at = end - (1 - pointer) * span;
  return history.toSorted((one, other) => Math.abs(one.at - at) - Math.abs(other.at - at))[0];
}

/** @param {string} id @param {Scale} scale @param {Series[]} allSeries */
function chart(id, scale, allSeries) {
  const width = byId(id).clientWidth;
  const { end, span } = timeSpan();
  const floor = HEIGHT - BOTTOM;
  /** @param {number} at */
  const x = (at) => (width - 2 - ((end - at) / span) * (width - 2 - LEFT)).toFixed(1);
  /** @param {number} value */
  const y = (value) => (floor - scale.place(value) * (floor - TOP)).toFixed(1);

  const grid = scale.ticks.flatMap((tick) => [
    svg('path', { class: 'grid', d: `M${LEFT} ${y(tick)}H${width}` }),
    svg('text', { x: LEFT - 7, y: y(tick), dy: 4, 'text-anchor': 'end' }, scale.label(tick)),
  ]);
  const curves = allSeries.flatMap(({ measure, kind, filled }) => {
    // A pause in the traffic breaks the line.
    const stretches = history
      .map(({ at, [measure]: value }) => (value === null ? '|' : `${x(at)},${y(value)} `))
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
    svg('text', { x: LEFT, y: HEIGHT - 2 }, `${duration(span)} ago`),
    svg(
      'text',
      { x: width, y: HEIGHT - 2, 'text-anchor': 'end' },
      pointed ? time(pointed.at) : 'now',
    ),
  );
}

/** @param {string} figure @param {string} caption @param {Element[]} keys */
const headline = (figure, caption, ...keys) => [
  html('p', { class: 'figure' }, html('strong', {}, figure), caption),
  html('p', { class: 'legend' }, ...keys),
];

function draw() {
  const pointed = pointedAt();
  const moments = pointed ? [pointed] : history;
  /** @param {(moment: Moment) => number} of */
  const mean = (of) => moments.reduce((sum, moment) => sum + of(moment), 0) / (moments.length || 1);
  const reads = mean(({ readsPerSecond }) => readsPerSecond);
  const loads = mean(({ loadsPerSecond }) => loadsPerSecond);
  const hits = mean(({ hitRatio, readsPerSecond }) => (hitRatio ?? 0) * readsPerSecond);
  /** @param {number} part */
  const ofReads = (part) => (reads > 0 ? percent(Math.max(0, part) / reads) : '–');
  const latest = moments.findLast(({ p50Ms }) => p50Ms !== null);
  /** @param {number | null | undefined} ms */
  const latency = (ms) => (ms ? duration(ms) : '–');

  fill(
    'hits',
    ...headline(
      ofReads(hits),
      'of reads',
      html('span', {}, `${count(mean(({ requestsPerSecond }) => requestsPerSecond))} requests/s`),
    ),
    chart('hits', ratioScale(), [{ measure: 'hitRatio', kind: 'response', filled: true }]),
  );
  fill(
    'latency',
    ...headline(
      latency(latest?.p50Ms),
      pointed ? 'median, in the server' : 'median now, in the server',
      key('response', 'p50'),
      key('redis', `p95 ${latency(latest?.p95Ms)}`),
      key('source', `p99 ${latency(latest?.p99Ms)}`),
    ),
    chart('latency', latencyScale(), [
      { measure: 'p99Ms', kind: 'source' },
      { measure: 'p95Ms', kind: 'redis' },
      { measure: 'p50Ms', kind: 'response' },
    ]),
  );
  fill(
    'load',
    ...headline(
      ofReads(reads - loads),
      'of reads cost no load',
      key('response', `${count(reads)} reads/s`),
      key('source', `${count(loads)} loads/s`),
    ),
    chart('load', rateScale(), [
      { measure: 'readsPerSecond', kind: 'response', filled: true },
      { measure: 'loadsPerSecond', kind: 'source', filled: true },
    ]),
  );
}

/** @param {readonly Moment[]} moments */
export function showTrends(moments) {
  history = moments;
  draw();
}

addEventListener('resize', draw);
for (const card of ['hits', 'latency', 'load'].map(byId)) {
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
