import { createDataset, SIZES, type Dataset } from './dataset.js';
import { profiling } from './profile.js';
import type { RowResult, Samples } from './results.js';
import {
  isFrescor,
  startSubject,
  type Subject,
  type SubjectName,
  type SubjectOptions,
} from './subjects.js';

export interface Plan {
  subjects: SubjectName[];
  rounds: number;
  /** The length of one turn. */
  seconds: number;
  /** How long a mix runs before it is timed. */
  settle: number;
  /** The folder of another built checkout. */
  baseline?: string;
  profile?: SubjectName;
}

/** One workload of the benchmark. */
export interface Row {
  title: string;
  subjects: SubjectName[];
  /** Measures those of its subjects that the plan allows. */
  run(stage: Stage, subjects: SubjectName[], name: string): Promise<RowResult>;
}

export type DemoSubject = Subject & { data: Dataset };

/** What the rows of a run share: its plan, its data, running servers, and what went wrong. */
export class Stage {
  readonly plan: Plan;
  readonly failures: string[] = [];
  private readonly running = new Map<string, Promise<Subject>>();
  private own?: Promise<{ data: Dataset; peersUrl: string }>;
  private baseline?: Promise<Dataset>;

  constructor(plan: Plan) {
    this.plan = plan;
  }

  /** Starts a server, unless one is running with the same database and options. */
  start(name: SubjectName, databaseUrl: string, options: SubjectOptions = {}): Promise<Subject> {
    const key = JSON.stringify([name, databaseUrl, options]);
    const profiler = name === this.plan.profile ? profiling : {};
    const all = { ...options, ...profiler, env: { ...options.env, ...profiler.env } };
    const subject = this.running.get(key) ?? startSubject(name, databaseUrl, all);
    this.running.set(key, subject);
    return subject;
  }

  /** A server of the demo API. The peers share a database, and the baseline seeds its own. */
  async demo(name: SubjectName, options: SubjectOptions = {}): Promise<DemoSubject> {
    if (name === 'baseline') {
      const checkout = this.plan.baseline;
      const data = await (this.baseline ??= createDataset(SIZES.usual, checkout));
      return Object.assign(await this.start(name, data.url, { ...options, checkout }), { data });
    }
    const { data, peersUrl } = await (this.own ??= createOwnData());
    const origin = name === 'ceiling' && (await this.demo('apollo'));
    // Each server has a Redis of its own, so those that share the database need their own prefixes.
    const env = origin
      ? { ORIGIN_URL: `http://127.0.0.1:${origin.port}/graphql` }
      : { CACHE_PREFIX: name };
    const url = isFrescor(name) ? data.url : peersUrl;
    return Object.assign(await this.start(name, url, { ...options, env }), { data });
  }

  /** Stops every server. One that is left running would follow writes, on the measured core. */
  async clear() {
    for (const subject of this.running.values()) await (await subject.catch(() => {}))?.stop();
    this.running.clear();
  }

  /** Runs one subject's part of a row. If it fails, the others go on. */
  async attempt<Result>(label: string, work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      console.error(`${label} failed:`, error);
      this.failures.push(label);
      return undefined;
    }
  }

  /** Measures the subjects one after another, each with no other server running. */
  async inIsolation(
    row: string,
    names: SubjectName[],
    measure: (name: SubjectName) => Promise<Samples>,
  ): Promise<RowResult> {
    const result: RowResult = {};
    for (const name of names) {
      await this.clear();
      result[name] = (await this.attempt(`${row}: ${name}`, () => measure(name))) ?? {};
    }
    return result;
  }
}

async function createOwnData() {
  const data = await createDataset(SIZES.usual);
  return { data, peersUrl: await data.copyWithoutTriggers() };
}
