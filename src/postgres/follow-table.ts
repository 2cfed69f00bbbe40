import { matcherOf, parseTagTemplate, tableTag, type TagTemplate } from '../common/tags.js';
import { unfollowSql } from './follow-sql.js';
import { quoteTable, quoteText } from './quote.js';

export interface TableDeclaration {
  /** The table's name, with its schema in front if need be. */
  table: string;
  /** With `columns`, an update emits the tag only if one of them, or one in the tag, changed. */
  tags: readonly (string | { tag: string; columns: readonly string[] })[];
  /** Columns whose changes emit nothing, such as counters. */
  ignore?: readonly string[];
}

export interface FollowedTag {
  readonly template: TagTemplate;
  readonly columns?: readonly string[];
}

export interface FollowedTable {
  readonly table: string;
  readonly tags: readonly FollowedTag[];
  readonly ignore: readonly string[];
  /** Emitted by a bulk change, and carried by whatever carries one of the table's other tags. */
  readonly ownTag: string;
  readonly mayEmit: (tag: string) => boolean;
  /** Creates or replaces the triggers. */
  readonly sql: string;
  readonly dropSql: string;
}

/** Declares which tags a change to a table's rows invalidates. */
export function followTable({ table, tags, ignore = [] }: TableDeclaration): FollowedTable {
  if (tags.length === 0) throw new TypeError(`Expected at least one tag for table "${table}".`);
  const followed = tags.map(followTag);
  const matchers = followed.map(({ template }) => matcherOf(template));
  const declaration = quoteText(JSON.stringify({ table, tags, ignore }));
  return {
    table,
    tags: followed,
    ignore,
    ownTag: tableTag(table),
    mayEmit: (tag) => matchers.some((matches) => matches(tag)),
    sql: `CALL frescor_cache.follow_tags(${quoteText(quoteTable(table))}, ${declaration});\n`,
    dropSql: unfollowSql('tags', [quoteTable(table)]),
  };
}

export function followTag(tag: TableDeclaration['tags'][number]): FollowedTag {
  return typeof tag === 'string'
    ? { template: parseTagTemplate(tag) }
    : { template: parseTagTemplate(tag.tag), columns: tag.columns };
}

export function watchedColumns({ template, columns = [] }: FollowedTag): string[] {
  return [...template.names, ...columns];
}
