/**
 * A long-lived map of short-lived values. As keys come and go, V8 replaces a Map's table, and
 * leaves the last one in its old generation with every value that it held. Each would keep a whole
 * finished request until a full collection. Here those tables hold only emptied cells.
 */
export class BriefMap<Value> {
  private readonly cells = new Map<string, { value: Value | undefined }>();

  get size(): number {
    return this.cells.size;
  }

  get(key: string): Value | undefined {
    return this.cells.get(key)?.value;
  }

  set(key: string, value: Value): void {
    const cell = this.cells.get(key);
    if (cell) cell.value = value;
    else this.cells.set(key, { value });
  }

  delete(key: string): void {
    const cell = this.cells.get(key);
    if (cell) cell.value = undefined;
    this.cells.delete(key);
  }
}
