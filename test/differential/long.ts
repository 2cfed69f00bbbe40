// `npm run test:differential`: the differential test, for as many cases as are asked for.
import { parseArgs } from 'node:util';
import { CASES_PER_SEED, compareSeed, type Tally } from './compare.js';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    cases: { type: 'string', default: '100000' },
    redis: { type: 'string' },
  },
});
const first = Number(values.seed);
const last = first + Math.ceil(Number(values.cases) / CASES_PER_SEED) - 1;
if (!(last >= first)) throw new TypeError('Expected numbers for --seed and --cases.');

// Stack traces are a tenth of the run's time, and no answer holds one.
Error.stackTraceLimit = 0;

const tally: Tally = {};
const failed = new Set<number>();
let seed = first;

function report(error: unknown) {
  // The first failure is shown in full. The others can be run by their seeds.
  if (failed.size === 0) console.error(error);
  failed.add(seed);
}

process.on('unhandledRejection', report);
for (; seed <= last; seed++) await compareSeed(seed, tally, values.redis).catch(report);

console.log(`Seeds ${first} to ${last}:`, tally);
if (failed.size > 0) {
  console.error(`${failed.size} seeds failed: ${[...failed].join(' ')}`);
  process.exitCode = 1;
}
