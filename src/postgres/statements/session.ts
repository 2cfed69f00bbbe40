/** The settings that can change the answer to a statement that the cache would keep. */
const SETTINGS = [
  'array_nulls',
  'backslash_quote',
  'bytea_output',
  'client_encoding',
  'datestyle',
  'default_text_search_config',
  'extra_float_digits',
  'gin_fuzzy_search_limit',
  'intervalstyle',
  'lc_monetary',
  'lc_numeric',
  'lc_time',
  'role',
  'search_path',
  'session_authorization',
  'standard_conforming_strings',
  'timezone',
  'timezone_abbreviations',
  'transform_null_equals',
  'xmlbinary',
  'xmloption',
];

export const affectsAnswers = (setting: string): boolean =>
  SETTINGS.includes(setting.toLowerCase());

/** An expression whose text is the same on connections that give the same answers. */
export const SESSION = `pg_catalog.json_build_array(
  current_user, pg_catalog.current_database(), pg_catalog.pg_is_in_recovery(),
  ${SETTINGS.map((name) => `pg_catalog.current_setting('${name}')`).join(', ')},
  CASE WHEN pg_catalog.pg_my_temp_schema() = 0 THEN false ELSE EXISTS (
    SELECT FROM pg_catalog.pg_class own JOIN pg_catalog.pg_class hidden USING (relname)
    WHERE own.relnamespace = pg_catalog.pg_my_temp_schema() AND hidden.relpersistence <> 't'
  ) END)::text`;

/** What a setting would read after it was set to `value`, if that is what it reads already. */
export function restatedIn(session: string, setting: string, value: string): string | undefined {
  const name = setting.toLowerCase();
  if (!affectsAnswers(name)) return undefined;
  const [, , , ...values] = JSON.parse(session) as string[];
  const current = values[SETTINGS.indexOf(name)];
  // "ISO" alone leaves the order of day and month as it is.
  const same =
    current === value || (name === 'datestyle' && value === 'ISO' && current?.startsWith('ISO,'));
  return same ? current : undefined;
}
