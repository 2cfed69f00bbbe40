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
    .normalize('NFKD')
    .replace(MARKS_AND_INVISIBLES, '')
    .replace(LATIN_GREEK_CYRILLIC_ARMENIAN, (letter) => letter.toLowerCase())
    .replace(HAS_PLAIN_FORM, (letter) => PLAIN_FORMS[letter] ?? letter)
    .replace(/[ \t\n\r]+/g, ' ')
    .replace(/^ | $/g, '');
}
