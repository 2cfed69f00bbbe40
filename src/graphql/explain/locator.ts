import { readFileSync } from 'node:fs';
import { Source } from 'graphql';
import type { Definition } from '../policy/hints.js';
import { locationOf } from '../policy/mistakes.js';

const UNNAMED = new Source('').name;

/** Finds `file:line` for what has none: SDL that was given as a string, loaders and overrides. */
export class Locator {
  private texts: { file: string; text: string }[] | undefined;

  constructor(private readonly files: readonly string[]) {}

  ofDefinition(definition: Definition): string | undefined {
    const { astNode } = definition;
    const name = astNode && 'name' in astNode ? astNode.name?.loc : undefined;
    if (!name || name.source.name !== UNNAMED) return locationOf(definition);

    // The line alone may recur in another type, so as much as possible of what precedes it must match.
    const lines = name.source.body.split(/\r?\n/).slice(0, name.startToken.line);
    for (let count = Math.min(lines.length, 50); count > 0; count--) {
      const found = this.find(lines.slice(-count).join('\n').trim());
      if (found) return found;
    }
    return locationOf(definition);
  }

  /** Where a string is written in code, after another one if that is given. */
  ofString(text: string, after?: string): string | undefined {
    for (const quote of ["'", '"', '`']) {
      const found = this.find(quote + text + quote, after && quote + after + quote);
      if (found) return found;
    }
    return this.find(` ${text}:`, after);
  }

  /** The line on which `wanted` ends. */
  private find(wanted: string, after = ''): string | undefined {
    this.texts ??= this.files.map((file) => ({
      file,
      text: readFileSync(file, 'utf8').replaceAll('\r\n', '\n'),
    }));
    for (const { file, text } of this.texts) {
      const from = text.indexOf(after);
      const at = from < 0 ? -1 : text.indexOf(wanted, from);
      if (at >= 0) return `${file}:${text.slice(0, at + wanted.length).split('\n').length}`;
    }
    return undefined;
  }
}
