import { whole } from './markdown.js';
import { medianOf, type Comparison, type RowResult } from './results.js';
import { SUBJECT_NAMES, SUBJECTS, type SubjectName } from './subjects.js';
import { titleOf } from './tables.js';

const PANELS = ['event', 'listing', 'feed', 'long-tail', 'mix-1000', 'mix-100'];
const PANEL = { width: 450, height: 215 };
const MARGIN = 20;
const LABEL_WIDTH = 190;
const BAR = { length: 190, thickness: 14, pitch: 21 };
const COLORS: Partial<Record<SubjectName, string>> = { frescor: '#0d9488', ceiling: '#dde3ea' };
const PEER_COLOR = '#9aa7b8';

function drawPanel(workload: string, results: RowResult, index: number) {
  const rows = SUBJECT_NAMES.flatMap((name) => {
    const rates = results[name]?.perSecond;
    if (!rates) return [];
    const rate = medianOf(results[name], 'perSecond');
    return { name, rate, low: Math.min(...rates), high: Math.max(...rates) };
  }).sort((a, b) => b.rate - a.rate);
  const longest = Math.max(...rows.map(({ high }) => high));
  const lengthOf = (rate: number) => Math.round((rate / longest) * BAR.length);

  const bars = rows.map(({ name, rate, low, high }, row) => {
    const weight = name === 'frescor' ? 700 : 400;
    return `<g transform="translate(${LABEL_WIDTH} ${26 + row * BAR.pitch})" font-weight="${weight}">
  <text x="-8" y="11" text-anchor="end">${SUBJECTS[name].title}</text>
  <rect width="${lengthOf(rate)}" height="${BAR.thickness}" rx="2" fill="${COLORS[name] ?? PEER_COLOR}"/>
  <path d="M${lengthOf(low)} ${BAR.thickness / 2}H${lengthOf(high)}" stroke="#1f2937"/>
  <text x="${lengthOf(high) + 6}" y="11">${whole(rate)}</text>
</g>`;
  });
  const x = MARGIN + (index % 2) * PANEL.width;
  const y = 3 * MARGIN + Math.floor(index / 2) * PANEL.height;
  return `<g transform="translate(${x} ${y})">
<text y="12" font-size="14" font-weight="700">${titleOf(workload)}</text>
${bars.join('\n')}
</g>`;
}

/** A bar chart of request rates, a panel for each workload in which the caches compete. */
export function drawChart(comparison: Comparison) {
  const panels = PANELS.filter((workload) => comparison[workload]).map((workload, index) =>
    drawPanel(workload, comparison[workload] ?? {}, index),
  );
  const width = 2 * PANEL.width + MARGIN;
  const height = 2 * MARGIN + Math.ceil(panels.length / 2) * PANEL.height;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2937">
<rect width="${width}" height="${height}" rx="8" fill="#fff"/>
<text x="${MARGIN}" y="32" font-size="14">Requests a second on one core. Bars are medians; lines span the slowest and the fastest turn.</text>
${panels.join('\n')}
</svg>
`;
}
