import { SPELLING } from './fragments.js';

/** A transaction that changes more of a table's rows than this emits the table's tag instead. */
const BULK_ROWS = 1000;

/**
 * The body of a table's trigger function, as a template for Postgres's `format`:
 * 1 the declaration, 2 the name of a setting, 3 the table's tag, 4 and 5 the tags of the new and
 * the old row, 6 the statements that find an update's tags.
 */
const TEMPLATE = `
-- %1$s
BEGIN
  -- The setting has a dot for each row that this transaction has reported, or 'all' once it has
  -- reported the whole table. A rollback undoes it together with the reports.
  IF current_setting(%2$L, true) = 'all' THEN RETURN NULL; END IF;
  DECLARE
    reported text := current_setting(%2$L, true);
    tags text[];
    row_tags text[];
  BEGIN
    BEGIN
      IF TG_OP = 'UPDATE' THEN
        %6$s
      ELSIF TG_OP = 'INSERT' THEN tags := ARRAY[%4$s];
      ELSIF TG_OP = 'DELETE' THEN tags := ARRAY[%5$s];
      END IF;
    -- A column was renamed, dropped or given another type.
    EXCEPTION WHEN OTHERS THEN
      tags := NULL;
      -- This connection's plans for the lines above would expect the old type for ever.
      IF SQLSTATE = '42804' THEN BEGIN DISCARD PLANS; EXCEPTION WHEN OTHERS THEN NULL; END; END IF;
    END;
    IF tags IS NULL OR octet_length(reported) = ${BULK_ROWS} THEN
      tags := ARRAY[%3$L];
      reported := 'all';
    END IF;
    -- Catching errors costs a subtransaction, and over 64 of them slow the whole server down.
    -- So only the first row does. Its lock then keeps others from altering the outbox.
    IF starts_with(reported, '.') AND to_regclass('frescor_cache.outbox') IS NOT NULL THEN
      INSERT INTO frescor_cache.outbox (tags) VALUES (tags);
    ELSE
      BEGIN
        INSERT INTO frescor_cache.outbox (tags) VALUES (tags);
      -- Replicas find these faults in the catalog, and stop caching. A full disk or a timeout would
      -- leave them no trace, so those are raised.
      EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception
        OR integrity_constraint_violation OR feature_not_supported OR plpgsql_error THEN RETURN NULL;
      END;
    END IF;
    reported := set_config(%2$L, CASE reported WHEN 'all' THEN reported ELSE concat(reported, '.') END, true);
  END;
  RETURN NULL;
END
`;

/**
 * Comparing rows would fetch each value that is stored out of line. One larger than a page is out
 * of line, and is the old one if the transaction has stored none. 1 says that some value is that
 * large, and 2 blanks those that are.
 */
const SKIP_LARGE_VALUES = `BEGIN
          IF %1$s THEN
            IF (SELECT pg_stat_get_xact_tuples_inserted(reltoastrelid) = 0
                  AND relfilenode = pg_relation_filenode(oid) AND current_setting('track_counts')::boolean
                FROM pg_class WHERE oid = TG_RELID) THEN
              %2$s
            END IF;
          END IF;
        EXCEPTION WHEN OTHERS THEN NULL;
        END;`;

/**
 * Functions that write a trigger function's source. They run in Postgres, so that a migration needs
 * no connection to be written. Triggers run with their owner's rights, so they spell values with
 * `concat`, which calls no cast that someone else could define.
 */
export const triggerSourceSql = `
CREATE OR REPLACE FUNCTION frescor_cache.spelling(target regclass, column_name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $frescor$ BEGIN
  RETURN (SELECT ${SPELLING}
    FROM pg_attribute a WHERE attrelid = target AND attname = column_name::name);
END $frescor$;

CREATE OR REPLACE FUNCTION frescor_cache.tag_source(target regclass, tag jsonb, version text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $frescor$
  SELECT format('concat(%s)', string_agg(concat_ws(', ', quote_literal(nullif(literal, '')), CASE
      WHEN frescor_cache.spelling(target, name) = 'boolean'
        THEN format('CASE concat(%s.%I) WHEN ''t'' THEN ''true'' WHEN ''f'' THEN ''false'' END', version, name)
      ELSE version || '.' || quote_ident(name) END), ', ' ORDER BY position))
  FROM ROWS FROM (jsonb_array_elements_text(tag -> 'literals'), jsonb_array_elements_text(tag -> 'names'))
    WITH ORDINALITY AS part (literal, name, position)
  WHERE literal <> '' OR name IS NOT NULL
$frescor$;

-- With no list of ignored columns, rows are not compared, and every update emits every tag.
CREATE OR REPLACE FUNCTION frescor_cache.trigger_source(
  target regclass, routine text, heading text, label text, tags jsonb, ignored jsonb
) RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $frescor$
  WITH tag AS (
    SELECT frescor_cache.tag_source(target, tag, 'OLD') AS old, frescor_cache.tag_source(target, tag, 'NEW') AS new,
      CASE WHEN tag ? 'columns' THEN (
        SELECT format('record_image_ne(ROW(%s), ROW(%s))',
          string_agg(format('OLD.%I', name), ', '), string_agg(format('NEW.%I', name), ', '))
        FROM jsonb_array_elements_text((tag -> 'names') || (tag -> 'columns')) name) END AS changed
    FROM jsonb_array_elements(tags) tag
  ), large AS (
    SELECT attname, atttypid, format('pg_column_size(NEW.%I) > %s', attname, current_setting('block_size')) AS is_large
    FROM pg_attribute WHERE attrelid = target AND attlen = -1 AND NOT attisdropped AND atttypid < 16384
    ORDER BY attnum
  )
  SELECT format($template$${TEMPLATE}$template$, heading, 'frescor.' || routine, 'table:' || label,
    string_agg(new, ', '), string_agg(old, ', '),
    CASE WHEN ignored IS NULL THEN format('tags := ARRAY[%s];', string_agg(concat_ws(', ', old, nullif(new, old)), ', '))
    ELSE concat_ws(E'\\n        ',
      'tags := ' || string_agg('CASE WHEN ' || changed || format(' THEN ARRAY[%s, %s] END', old, new), ' || ') || ';',
      'row_tags := ARRAY[' || string_agg(old || ', ' || new, ', ') FILTER (WHERE changed IS NULL) || '];',
      CASE WHEN bool_or(changed IS NULL) THEN concat_ws(E'\\n        ',
        (SELECT format($template$${SKIP_LARGE_VALUES}$template$, string_agg(is_large, ' OR '), string_agg(
            format('IF %s AND pg_typeof(NEW.%2$I) = %3$L::regtype THEN OLD.%2$I := NULL; NEW.%2$I := NULL; END IF;',
              is_large, attname, atttypid::regtype), E'\\n              '))
          FROM large HAVING count(*) > 0),
        (SELECT string_agg(format('NEW.%1$I := OLD.%1$I;', name), ' ') FROM jsonb_array_elements_text(ignored) name),
        'IF record_image_ne(OLD, NEW) THEN tags := tags || row_tags; END IF;') END,
      'IF tags IS NULL THEN RETURN NULL; END IF;') END)
  FROM tag
$frescor$;
`;
