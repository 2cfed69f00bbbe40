const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const twoDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });

/** Exact up to 99,999, so that small figures can be checked against each other. @param {number} value */
export const count = (value) =>
  value < 100_000
    ? value.toLocaleString('en', { maximumFractionDigits: 1 })
    : compact.format(value);

/** Rounds down, so that 100% means all. @param {number} share */
export const percent = (share) => `${(Math.floor(share * 1000 + 1e-6) / 10).toFixed(1)}%`;

/** @type {[ms: number, unit: string][]} */
const UNITS = [
  [3_600_000, 'h'],
  [60_000, 'min'],
  [1000, 's'],
];

/** @param {number} ms */
export function duration(ms) {
  const [size, unit] = UNITS.find(([least]) => ms >= least) ?? [1, 'ms'];
  return `${twoDigits.format(ms / size)} ${unit}`;
}

/** In whole units, such as "1 min 35 s". @param {number} seconds */
export function span(seconds) {
  const whole = Math.round(seconds);
  if (whole >= 3600) return duration(whole * 1000);
  const [minutes, rest] = [Math.floor(whole / 60), whole % 60];
  return [minutes && `${minutes} min`, (rest || !minutes) && `${rest} s`].filter(Boolean).join(' ');
}

/** Exact, unlike a duration. @param {number} seconds */
export function lifetime(seconds) {
  const [size, unit] = UNITS.find(([whole]) => (seconds * 1000) % whole === 0) ?? [1000, 's'];
  return `${(seconds * 1000) / size} ${unit}`;
}

/** @param {number} bytes */
export const size = (bytes) =>
  bytes < 2 ** 30 ? `${+(bytes / 2 ** 20).toFixed(1)} MB` : `${+(bytes / 2 ** 30).toFixed(1)} GB`;

/** @param {number} at */
export const time = (at) => new Date(at).toLocaleTimeString('en-GB');

/** @param {number} amount @param {string} noun */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;
