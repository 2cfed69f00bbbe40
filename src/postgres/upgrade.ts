/**
 * Takes over the tables of version 0.1, which stood in the app's own schema and let any role write.
 * Views take their place, through which a replica of that version works on beside a new one.
 */
export const upgradeSql = `
DO $frescor$
DECLARE
  home regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('frescor_outbox') AND relkind = 'r');
  routines oid[] := ARRAY(SELECT oid FROM pg_proc
    WHERE proname LIKE 'frescor\\_follow\\_%' AND proconfig @> ARRAY['search_path=' || home]);
  locked regclass[];
  readers text;
  name text;
BEGIN
  IF home IS NULL THEN RETURN; END IF;
  CALL frescor_cache.drop_unused();
  -- Writers lock their table and then the outbox, so holding only the outbox could deadlock them.
  locked := ARRAY(SELECT DISTINCT tgrelid::regclass FROM pg_trigger WHERE tgfoid = ANY (routines));
  CALL frescor_cache.lock_tables(locked, 'SHARE ROW EXCLUSIVE');
  CALL frescor_cache.lock_tables('{frescor_outbox, frescor_pruning, frescor_followers}', 'ACCESS EXCLUSIVE');

  -- The roles that could prune the outbox are the app's own.
  SELECT string_agg(oid::regrole::text, ', ') INTO readers FROM pg_roles WHERE oid IN (
    SELECT grantee FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
    WHERE pg_class.oid = 'frescor_outbox'::regclass AND privilege_type = 'DELETE');

  INSERT INTO frescor_cache.outbox SELECT xid, tags, written_at FROM frescor_outbox;
  INSERT INTO frescor_cache.followers SELECT * FROM frescor_followers ON CONFLICT DO NOTHING;
  UPDATE frescor_cache.pruning SET pruned_through = greatest(pruned_through, (SELECT pruned_through FROM frescor_pruning));
  FOREACH name IN ARRAY ARRAY['outbox', 'pruning', 'followers'] LOOP
    EXECUTE format('DROP TABLE %1$s.frescor_%2$s; CREATE VIEW %1$s.frescor_%2$s AS SELECT * FROM frescor_cache.%2$s', home, name);
    -- Default privileges may have opened the view to others.
    EXECUTE format('REVOKE ALL ON %s.frescor_%s FROM %s', home, name, (
      SELECT concat_ws(', ', 'PUBLIC', string_agg(grantee::regrole::text, ', ')) FROM pg_class, aclexplode(relacl)
      WHERE oid = format('%s.frescor_%s', home, name)::regclass AND grantee NOT IN (0, relowner)));
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %s.frescor_%s TO %s', home, name, readers);
  END LOOP;
  EXECUTE format('GRANT USAGE ON SCHEMA frescor_cache TO %1$s;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA frescor_cache TO %1$s', readers);

  -- The old triggers work on until each table's own SQL replaces them, and go if our schema does.
  FOR name IN SELECT routine::regprocedure FROM unnest(routines) routine LOOP
    EXECUTE format('ALTER FUNCTION %s SECURITY DEFINER SET search_path = pg_catalog, %s, pg_temp', name, home);
    EXECUTE format('ALTER FUNCTION %s SET SCHEMA frescor_cache', name);
  END LOOP;
END $frescor$;
`;
