/** The least value that this share of the values do not exceed. NaN if there are none. */
export function percentile(values: ArrayLike<number>, share: number): number {
  return Float64Array.from(values).sort()[Math.ceil(values.length * share) - 1] ?? NaN;
}

export const median = (values: ArrayLike<number>) => percentile(values, 0.5);
