/** Runs tasks that share a key one after another, in the order in which they came. */
export class KeyedQueue {
  private readonly lines = new Map<string, { last: Promise<unknown>; length: number }>();

  /** How many tasks are running or waiting under the key. */
  length(key: string): number {
    return this.lines.get(key)?.length ?? 0;
  }

  run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const line = this.lines.get(key) ?? { last: Promise.resolve(), length: 0 };
    this.lines.set(key, line);
    line.length++;
    const result = line.last.then(task).finally(() => {
      if (--line.length === 0) this.lines.delete(key);
    });
    line.last = result.catch(() => {});
    return result;
  }
}
