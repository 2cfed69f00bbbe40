import { readFileSync } from 'node:fs';
import { sep } from 'node:path';
import type { Definition } from '../graphql/policy/hints.js';
import { locationOf } from '../graphql/policy/mistakes.js';

const STRING = String.raw`"(?:[^"\\]|\\[^])*"`;
/** One step through a type's body. A description, a comment or a list of arguments is one step. */
const STEP = String.raw`(?:${STRING}|#.*\n|\((?:${STRING}|[^")])*\)|[^"#(}])`;

const escape = (text: string) => text.replace(/\W/g, '\\$&');
const quoted = (text: string) => `['"\`]${escape(text)}['"\`]`;

/** Finds `file:line` for definitions, and for what has no syntax tree: loaders and overrides. */
export class Locator {
  constructor(private readonly files: readonly string[]) {}

  ofDefinition(coordinate: string, definition: Definition): string | undefined {
    const location = locationOf(definition);
    const name = definition.astNode?.loc?.source.name;
    // Many tools lose the name of the SDL's file, and some its line numbers too.
    const [file, another] = this.files.filter((one) => (sep + one).endsWith(sep + name));
    if (name && file && !another) return location?.replace(name, () => file);

    const [type, field] = coordinate.split('.');
    const start = String.raw`\b(?:type|interface|union)\s+${type}\b`;
    return (
      this.find(field ? String.raw`${start}${STEP}*?\b${field}(?=\s*[(:])` : start) ?? location
    );
  }

  /** Where a string is written in code or in settings, after another one if that is given. */
  ofString(text: string, after?: string): string | undefined {
    if (after) return this.find(`${quoted(after)}[^]*?${quoted(text)}`);
    return this.find(quoted(text)) ?? this.find(String.raw`\b${escape(text)}(?=\s*[:=])`);
  }

  /** The line on which the first match ends. */
  private find(pattern: string): string | undefined {
    const wanted = new RegExp(pattern);
    for (const file of this.files) {
      const text = readFileSync(file, 'utf8').replaceAll('\r\n', '\n');
      const match = wanted.exec(text);
      if (!match) continue;
      const before = text.slice(0, match.index + match[0].length);
      return `${file}:${before.split('\n').length}`;
    }
    return undefined;
  }
}
