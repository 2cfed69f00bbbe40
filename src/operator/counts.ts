export type Counts = Record<string, number>;

export const sum = (values: readonly number[]): number =>
  values.reduce((one, other) => one + other, 0);

/** Adds two trees of counts, leaf by leaf. What only one of them has is kept as it is. */
export function addUp<Tree>(one: Tree, other: Tree): Tree {
  if (typeof one === 'number' && typeof other === 'number') return (one + other) as Tree;
  if (typeof one !== 'object' || typeof other !== 'object' || !one || !other) return one ?? other;
  const names = Object.keys({ ...one, ...other }) as (keyof Tree)[];
  return Object.fromEntries(
    names.map((name) => [name, addUp<unknown>(one[name], other[name])]),
  ) as Tree;
}
