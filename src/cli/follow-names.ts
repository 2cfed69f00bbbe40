import { closest } from 'fastest-levenshtein';

export interface Relation {
  /** As SQL names it, with its schema only if the search path does not lead to it. */
  quoted: string;
  schema: string;
  name: string;
  visible: boolean;
  /** Followed when no table is named: it is not an extension's or a migration tool's. */
  usual: boolean;
  /** Why it cannot be followed. */
  obstacle: string | null;
}

/** The tables that a user's words name, or with none, all on the search path. */
export function chooseTables(relations: readonly Relation[], words: readonly string[]): Relation[] {
  const tables =
    words.length === 0
      ? relations.filter(({ usual, visible }) => usual && visible)
      : words
          .flatMap((word) => (matches(relations, word).length > 0 ? [word] : word.split(',')))
          .map((word) => word.trim())
          .filter(Boolean)
          .map((word) => findTable(relations, word));
  if (tables.length > 0) return [...new Set(tables)];
  throw new Error(
    'This role owns no table on its search path. Run your migrations first, connect as their role, or name the tables, as in schema.table.',
  );
}

function findTable(relations: readonly Relation[], word: string): Relation {
  const [table, ...others] = matches(relations, word);
  if (!table) {
    const known = relations.map(({ quoted }) => quoted);
    const hint = known.length > 0 ? ` The nearest is ${closest(word, known)}.` : '';
    throw new Error(`There is no table named ${word}.${hint}`);
  }
  if (others.length > 0) {
    const choices = [table, ...others].map(({ quoted }) => quoted).join(' or ');
    throw new Error(`${word} could mean ${choices}. Name one of them.`);
  }
  if (table.obstacle) throw new Error(`${table.quoted} ${table.obstacle}.`);
  return table;
}

/** A shell takes quotes away, so `Post` means "Post". Case and schema count only to break a tie. */
function matches(relations: readonly Relation[], word: string): Relation[] {
  const bare = word.replaceAll('"', '');
  const spellings = ({ schema, name }: Relation) => [name, `${schema}.${name}`];
  const isExact = (table: Relation) => table.quoted === word || spellings(table).includes(bare);
  const isAlike = (table: Relation) =>
    spellings(table).some((name) => name.toLowerCase() === bare.toLowerCase());
  const rules = [isExact, isAlike].flatMap((fits) => [
    relations.filter((table) => table.visible && fits(table)),
    relations.filter(fits),
  ]);
  return rules.find((found) => found.length > 0) ?? [];
}
