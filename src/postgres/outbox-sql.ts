import { installerSql } from './installer.js';
import { triggerSourceSql } from './trigger-source.js';
import { upgradeSql } from './upgrade.js';

/**
 * Creates or upgrades all that the cache keeps in Postgres. Run it before any table's triggers.
 * It has a schema of its own, which migration tools leave alone and no other role may use.
 */
export const outboxSql = `DO $frescor$ BEGIN
  -- Replicas that install together take turns.
  PERFORM pg_advisory_xact_lock(72707371);
  IF to_regnamespace('frescor_cache') IS NULL THEN
    BEGIN
      CREATE SCHEMA frescor_cache;
    EXCEPTION WHEN insufficient_privilege THEN
      RAISE 'This role may not create a schema. Have the database''s owner run: CREATE SCHEMA frescor_cache AUTHORIZATION %', quote_ident(current_user);
    END;
    REVOKE ALL ON SCHEMA frescor_cache FROM PUBLIC;
  END IF;
  IF to_regclass('frescor_cache.outbox') IS NULL THEN
    -- A vacuum that shortens the table would lock writers out.
    CREATE TABLE frescor_cache.outbox (
      xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
      tags text[] NOT NULL,
      written_at timestamptz NOT NULL DEFAULT clock_timestamp()
    ) WITH (vacuum_truncate = false);
    CREATE INDEX ON frescor_cache.outbox (xid);
    -- Without this, a publication of all tables would forbid pruning.
    ALTER TABLE frescor_cache.outbox REPLICA IDENTITY FULL;
  END IF;
END $frescor$;

-- One row: what the next pruning may delete, and how far the last one went.
CREATE TABLE IF NOT EXISTS frescor_cache.pruning (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  snapshot pg_snapshot NOT NULL DEFAULT pg_current_snapshot(),
  taken_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  pruned_through timestamptz
);
INSERT INTO frescor_cache.pruning DEFAULT VALUES ON CONFLICT DO NOTHING;

-- One row for each follower of the outbox: whom it feeds, and how far it has come.
CREATE TABLE IF NOT EXISTS frescor_cache.followers (
  name text PRIMARY KEY,
  identity text NOT NULL,
  epoch text NOT NULL,
  checkpoint jsonb NOT NULL
);

-- The catalog as replicas last saw it. When a fingerprint changes, its tag is invalidated.
CREATE TABLE IF NOT EXISTS frescor_cache.fingerprints (
  tag text PRIMARY KEY,
  fingerprint text NOT NULL
);
${triggerSourceSql}${installerSql}${upgradeSql}`;

/** Removes all of it, with any triggers that are left. */
export const dropOutboxSql = 'DROP SCHEMA IF EXISTS frescor_cache CASCADE;\n';
