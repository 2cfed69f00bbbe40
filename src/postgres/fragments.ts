// SQL that both the installer and the replicas' checks are built from.

/** A query for a table and its partitions or children, at any depth. */
export const familyOf = (table: string): string => `WITH RECURSIVE family (member) AS (
    SELECT ${table}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
  ) SELECT member FROM family`;

/**
 * How a tag spells the column `a` of pg_attribute, or null if equal values can be spelled in
 * several ways. A domain has the output function of its base type. A virtual column is null in a
 * trigger.
 */
export const SPELLING = `(SELECT CASE
    WHEN a.attgenerated = 'v' THEN NULL
    WHEN EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic) THEN NULL
    WHEN proname IN ('int2out', 'int4out', 'int8out', 'oidout') THEN 'integer'
    WHEN proname IN ('textout', 'varcharout', 'bpcharout') THEN 'text'
    WHEN proname = 'boolout' THEN 'boolean'
    WHEN proname IN ('numeric_out', 'uuid_out', 'enum_out', 'date_out') THEN left(proname, -4)
    WHEN proname = 'citextout' THEN 'citext'
  END FROM pg_type JOIN pg_proc ON pg_proc.oid = typoutput WHERE pg_type.oid = a.atttypid)`;

/** A query for the trigger functions. Oids below 16384 are Postgres's own. */
export const TRIGGER_FUNCTIONS = `SELECT oid, xmin, proname, prosrc, proowner, prosecdef FROM pg_proc
  WHERE oid >= 16384 AND prorettype = 'trigger'::regtype
    AND pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'frescor_cache')`;
