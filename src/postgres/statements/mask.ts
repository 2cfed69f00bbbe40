const TOKEN = new RegExp(
  [
    /(?<comment>--[^\n\r]*|\/\*[^]*?\*\/)/,
    /(?<value>[eE]'(?:[^'\\]|\\[^]|'')*'|'[^']*(?:''[^']*)*'|\$\d+)/,
    /(?<dollars>\$(?:[a-zA-Z_\x80-\uffff][\w\x80-\uffff]*)?\$)[^]*?\k<dollars>/,
    /(?<number>\d[\w.]*)/,
    /"[^"]*"|[a-zA-Z_\x80-\uffff][\w$\x80-\uffff]*/,
    /(?<stray>['"$]|\/\*)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

/**
 * The text with no comments, and with `?` for each value or list of values. It is undefined for
 * text whose values cannot be told apart with certainty, such as one with nested comments.
 */
export function mask(text: string): string | undefined {
  let masked = '';
  let from = 0;
  let afterLiteral = false;
  for (const { 0: token, index, groups = {} } of text.matchAll(TOKEN)) {
    const { comment, value, dollars, number, stray } = groups;
    if (stray || (comment?.startsWith('/*') && comment.includes('/*', 2))) return undefined;
    if (!comment && !value && !dollars && !number) continue;
    const gap = text.slice(from, index);
    // A literal on the next line continues the one before, under that one's rules for escapes.
    const continues: boolean = afterLiteral && gap.trim() === '';
    if (continues && !comment) return undefined;
    afterLiteral = comment ? continues : token.endsWith("'");
    masked += gap + (comment ? ' ' : '?');
    from = index + token.length;
  }
  return (masked + text.slice(from))
    .replace(/\s+/g, ' ')
    .replace(/\?(?:, ?\?)+/g, '?')
    .trim();
}
