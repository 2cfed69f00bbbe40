import { randomUUID } from 'node:crypto';
import { digest } from '../common/keys.js';
import type { Read } from '../engine/read-set.js';
import { normalizeTag, tableTag } from '../common/tags.js';
import { hintOf } from '../graphql/policy/hints.js';
import { bulkTag, CATALOG_TAG, keyTag, writeTag } from '../postgres/key-tags.js';
import { loaderOf, sourceOf, SQL, type Declarations } from './declarations.js';

/**
 * How a family of tags, such as `event:`, is used. `unread`: only writes are known to name it.
 * `secret`: a function made it for a private read, so even its name may be a value.
 */
type Visibility = 'public' | 'private' | 'secret' | 'unread';

const MAX_FAMILIES = 1000;
const MAX_SHOWN_LENGTH = 120;
/** Long enough to be a token, whatever the schema says of it. */
const OPAQUE = /[\w+/-]{20,}/g;

/** The digest by which a key is one caller's. */
const CALLER = /:@[\w-]{20}/;
/** Begins the tags that come from SQL. Their values may be anyone's, whichever field read them. */
const KEY_FAMILY = 'key:';

/** `event:` for `event:42`, and `user` for `user-42`. */
const familyOf = (tag: string) => /^(?:[^:]*:|[a-z]*)/i.exec(tag)?.[0] ?? '';

/**
 * Decides how much of a key or a tag an operator sees. Only what public fields alone are known to
 * use is spelled out; the rest gets a fingerprint, which tells values apart and reveals none.
 */
export class Redactor {
  /** Keeps a fingerprint from being matched against guesses. Replicas tell each other theirs. */
  readonly salt = randomUUID();
  private known: Map<string, Visibility> | undefined;

  constructor(private readonly declarations: Declarations) {}

  /** Tags that come from a function are known only once an entry has carried them. */
  learn(read: Read): void {
    if (read.policy.label === SQL) return;
    const isPrivate = this.isPrivate(read);
    for (const family of read.entry.tags.map(familyOf)) {
      const guarded = this.families().has(family) ? 'private' : 'secret';
      this.note(family, isPrivate ? guarded : 'public');
    }
  }

  key(read: Read): string {
    const { key } = read.entry;
    const source = sourceOf(this.declarations, key);
    const start = key.slice(0, key.indexOf(`${source}:`) + source.length + 1);
    return this.show(start, key.slice(start.length), !this.isPrivate(read));
  }

  tag(tag: string, salt: string = this.salt): string {
    if (this.namesTable(tag)) return tag;
    const family = familyOf(tag);
    if (family === KEY_FAMILY) return this.show(...this.splitKeyTag(tag), false, salt);
    const visibility = this.families().get(family);
    if (!visibility || visibility === 'secret') return this.show('', tag, false, salt);
    return this.show(family, tag.slice(family.length), visibility === 'public', salt);
  }

  isPublic(tag: string): boolean {
    const family = familyOf(tag);
    if (family === KEY_FAMILY) return false;
    return (
      this.namesTable(tag) || (this.families().get(family) === 'public' && this.tag(tag) === tag)
    );
  }

  private namesTable(tag: string): boolean {
    if (!/^(table|write|frescor):/.test(tag)) return false;
    const { declarations } = this;
    return (
      tag === CATALOG_TAG ||
      declarations.suspendedTables().some((table) => tag === tableTag(table)) ||
      declarations.tables.some(({ ownTag }) => ownTag === tag) ||
      declarations.keyedTables().some((table) => tag === bulkTag(table) || tag === writeTag(table))
    );
  }

  /** Into `key:posts.id:` and the value. Of a table that is not known, all is taken for a value. */
  private splitKeyTag(tag: string): [start: string, value: string] {
    const start = /^key:[^:]*:/.exec(tag)?.[0] ?? '';
    const isColumn = this.declarations
      .keyedTables()
      .some((table) =>
        [...table.keys.keys()].some((column) => keyTag(table, column, '') === start),
      );
    return isColumn ? [start, tag.slice(start.length)] : ['', tag];
  }

  private show(start: string, rest: string, isPublic: boolean, salt: string = this.salt): string {
    const hide = (text: string) => text && `#${digest(salt + start + text).slice(0, 6)}`;
    if (!isPublic) return start + hide(rest);
    const shown = rest.replace(OPAQUE, hide);
    return (
      start + (shown.length > MAX_SHOWN_LENGTH ? `${shown.slice(0, MAX_SHOWN_LENGTH)}…` : shown)
    );
  }

  private isPrivate({ entry, policy }: Read): boolean {
    if (policy.label === SQL || CALLER.test(entry.key)) return true;
    const served = loaderOf(this.declarations, entry.key)?.options.serves ?? [];
    return [policy.label, ...served].some((coordinate) => this.isPrivateAt(coordinate));
  }

  private isPrivateAt(coordinate: string): boolean {
    const plan = this.declarations.plan();
    const type = plan?.schema.getType(coordinate);
    if (type) return hintOf(type, undefined).scope === 'PRIVATE';
    return plan?.fields.get(coordinate)?.private ?? true;
  }

  private note(family: string, visibility: Visibility): void {
    const families = this.families();
    const before = families.get(family);
    if (before ? before === 'public' || before === 'unread' : families.size < MAX_FAMILIES) {
      families.set(family, visibility);
    }
  }

  private families(): Map<string, Visibility> {
    const { loaders, tables } = this.declarations;
    const plan = this.declarations.plan();
    if (this.known || !plan) return this.known ?? new Map();
    this.known = new Map();
    const declare = (templates: readonly { literals: readonly string[] }[], as: Visibility) => {
      for (const { literals } of templates)
        this.note(familyOf(normalizeTag(literals[0] ?? '')), as);
    };
    for (const { tags } of tables) {
      declare(
        tags.map(({ template }) => template),
        'unread',
      );
    }
    for (const { invalidates } of plan.fields.values()) declare(invalidates, 'unread');
    for (const { templates, options } of loaders.values()) {
      if (!options.serves?.length) declare(templates, 'unread');
    }
    for (const field of plan.fields.values()) {
      declare(field.tags, field.private ? 'private' : 'public');
    }
    for (const { templates, options } of loaders.values()) {
      for (const coordinate of options.serves ?? []) {
        declare(templates, this.isPrivateAt(coordinate) ? 'private' : 'public');
      }
    }
    return this.known;
  }
}
