/** What the barrier tells a request that it lets through. */
export interface Admission {
  /** Writes may have gone unseen, so no tier may answer. */
  readonly unsynced: boolean;
  readonly redisTicks: number;
}
