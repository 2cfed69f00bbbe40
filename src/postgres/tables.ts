/** Creates the tables that the cache keeps in Postgres. Run it before any table's triggers. */
export const outboxSql = `CREATE TABLE IF NOT EXISTS frescor_outbox (
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  id bigint GENERATED ALWAYS AS IDENTITY,
  tags text[] NOT NULL,
  written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  PRIMARY KEY (xid, id)
);
-- The triggers run as whoever writes.
GRANT INSERT ON frescor_outbox TO PUBLIC;

-- One row: what the next pruning may delete, and how far the last one went.
CREATE TABLE IF NOT EXISTS frescor_pruning (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  snapshot pg_snapshot NOT NULL DEFAULT pg_current_snapshot(),
  taken_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  pruned_through timestamptz
);
INSERT INTO frescor_pruning DEFAULT VALUES ON CONFLICT DO NOTHING;

-- One row for each follower of the outbox: whom it feeds, and how far it has come.
CREATE TABLE IF NOT EXISTS frescor_followers (
  name text PRIMARY KEY,
  identity text NOT NULL,
  epoch text NOT NULL,
  checkpoint jsonb NOT NULL
);
`;

/** Removes those tables. Run it after every table's `dropSql`. */
export const dropOutboxSql =
  'DROP TABLE IF EXISTS frescor_outbox, frescor_pruning, frescor_followers;\n';
