-- Postgres and Node each decompose by their own version of Unicode, so they disagreed on newer
-- letters. Both now decompose the same fixed ranges; see src/app/catalog/city-key.ts.
CREATE FUNCTION decompose_city(city text) RETURNS text LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (
  SELECT coalesce(string_agg(coalesce(normalize(run[1], NFKD), run[2]), '' ORDER BY place), '')
  FROM regexp_matches(city,
    '(['
    '\u00a0-\u04f9\u0587\u0622-\u06d3\u0929-\u095f\u09cb-\u09df\u0a33-\u0a5e\u0b48-\u0b5d'
    '\u0b94-\u0bcc\u0c48\u0cc0-\u0ccb\u0d4a-\u0d4c\u0dda-\u0dde\u0e33\u0eb3\u0edc\u0edd'
    '\u0f0c-\u0fb9\u1026\u10fc\u1b06-\u1b43\u1d2c-\u1dbf\u1e00-\u205f\u2070-\u209c\u20a8'
    '\u2100-\u2189\u219a-\u232a\u2460-\u2adc\u2d6f\u2e9f-\u33ff\uac00-\ud7a3\uf900-\uffee'
    '\U0001d400-\U0001d7ff\U0001f100-\U0001f190\U0002f800-\U0002fa1d'
    ']+)|([ -~]+|.)', 'g') WITH ORDINALITY AS runs (run, place)
);

-- lower() depends on the database's locale, so the letters are spelled out.
CREATE OR REPLACE FUNCTION city_key(city text) RETURNS text LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN btrim(regexp_replace(replace(
  translate(
    regexp_replace(decompose_city(city), '[\u0300-\u036f\u00ad\u200b\u200e\u200f\u2060\ufeff]', '', 'g'),
    'ABCDEFGHIJKLMNOPQRSTUVWXYZÆÐØÞøĐđĦħıŁłŊŒŦƁƂƄƆƇƉƊƋƎƏƐƑƓƔƖƗƘƜƝƟƢƤƦƧƩƬƮƱƲ'
    'ƳƵƷƸƼǤǶǷȜȠȢȤȺȻȽȾɁɃɄɅɆɈɊɌɎͰͲͶͿΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩςϏϘϚϜϞϠϢϤϦϨϪϬϮϷϺϽ'
    'ϾϿЂЄЅІЈЉЊЋЏАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯѠѢѤѦѨѪѬѮѰѲѴѸѺѼѾҀҊҌҎҐҒҔҖҘҚҜҞҠ'
    'ҢҤҦҨҪҬҮҰҲҴҶҸҺҼҾӀӃӅӇӉӋӍӔӘӠӨӶӺӼӾԀԂԄԆԈԊԌԎԐԒԔԖԘԚԜԞԠԢԤԦԨԪԬԮԱԲԳԴԵԶԷԸԹԺԻԼԽԾԿՀ'
    'ՁՂՃՄՅՆՇՈՉՊՋՌՍՎՏՐՑՒՓՔՕՖ‘’',
    'abcdefghijklmnopqrstuvwxyzæðoþoddhhillŋœŧɓƃƅɔƈɖɗƌǝəɛƒɠɣɩɨƙɯɲɵƣƥʀƨʃƭʈʊʋ'
    'ƴƶʒƹƽǥƕƿȝƞȣȥⱥȼƚⱦɂƀʉʌɇɉɋɍɏͱͳͷϳαβγδεζηθικλμνξοπρστυφχψωσϗϙϛϝϟϡϣϥϧϩϫϭϯϸϻͻ'
    'ͼͽђєѕіјљњћџабвгдежзиклмнопрстуфхцчшщъыьэюяѡѣѥѧѩѫѭѯѱѳѵѹѻѽѿҁҋҍҏґғҕҗҙқҝҟҡ'
    'ңҥҧҩҫҭүұҳҵҷҹһҽҿӏӄӆӈӊӌӎӕәӡөӷӻӽӿԁԃԅԇԉԋԍԏԑԓԕԗԙԛԝԟԡԣԥԧԩԫԭԯաբգդեզէըթժիլխծկհ'
    'ձղճմյնշոչպջռսվտրցւփքօֆ'''''
  ), 'ß', 'ss'), '[ \t\n\r]+', ' ', 'g'));

-- Assigning the city makes Postgres compute its stored key again.
UPDATE events SET city = city WHERE city ~ '[^ -~]' AND city_key <> city_key(city);
