/**
 * Node and Postgres each decompose by their own version of Unicode, so they disagree on newer
 * letters. These ranges are settled since Unicode 13, which Postgres 14 has. The rest stay as typed.
 */
const DECOMPOSED_RANGES = [
  String.raw`\u00a0-\u04f9\u0587\u0622-\u06d3\u0929-\u095f\u09cb-\u09df\u0a33-\u0a5e\u0b48-\u0b5d`,
  String.raw`\u0b94-\u0bcc\u0c48\u0cc0-\u0ccb\u0d4a-\u0d4c\u0dda-\u0dde\u0e33\u0eb3\u0edc\u0edd`,
  String.raw`\u0f0c-\u0fb9\u1026\u10fc\u1b06-\u1b43\u1d2c-\u1dbf\u1e00-\u205f\u2070-\u209c\u20a8`,
  String.raw`\u2100-\u2189\u219a-\u232a\u2460-\u2adc\u2d6f\u2e9f-\u33ff\uac00-\ud7a3\uf900-\uffee`,
  String.raw`\u{1d400}-\u{1d7ff}\u{1f100}-\u{1f190}\u{2f800}-\u{2fa1d}`,
];
const DECOMPOSED = new RegExp(`[${DECOMPOSED_RANGES.join('')}]+`, 'gu');
const MARKS_AND_INVISIBLES = /[\u0300-\u036f]|[\u00ad\u200b\u200e\u200f\u2060\ufeff]/g;
const LATIN_GREEK_CYRILLIC_ARMENIAN = /[A-Z\u00c0-\u024f\u0370-\u0556]/g;

/** What Unicode does not decompose, though people type it either way. */
const PLAIN_FORMS: Record<string, string> = {
  ø: 'o',
  ł: 'l',
  đ: 'd',
  ħ: 'h',
  ı: 'i',
  ς: 'σ',
  ß: 'ss',
  '‘': "'",
  '’': "'",
};
const HAS_PLAIN_FORM = new RegExp(`[${Object.keys(PLAIN_FORMS).join('')}]`, 'g');

/**
 * The form in which cities are compared. It must equal the SQL function `city_key`, which fills
 * the column that listings are tagged by, so both name their characters instead of asking a locale.
 */
export function cityKey(city: string): string {
  return city
    .replace(DECOMPOSED, (letters) => letters.normalize('NFKD'))
    .replace(MARKS_AND_INVISIBLES, '')
    .replace(LATIN_GREEK_CYRILLIC_ARMENIAN, (letter) => letter.toLowerCase())
    .replace(HAS_PLAIN_FORM, (letter) => PLAIN_FORMS[letter] ?? letter)
    .replace(/[ \t\n\r]+/g, ' ')
    .replace(/^ | $/g, '');
}
