/** What a request is told as it is let through. */
export interface Admission {
  /** Writes may have gone unseen, so no tier may answer. */
  readonly unsynced: boolean;
  readonly redisTicks: number;
  /** Numbers the outage, if Postgres was refusing connections. */
  readonly outage?: number;
}

/** How a mutation went, which tells whether it can have committed while Postgres is away. */
export interface MutationOutcome {
  readonly admission: Admission;
  readonly failed: boolean;
  /** It will settle again before it answers, and can wait for other replicas' leases then. */
  readonly continues?: boolean;
}
