import { randomUUID } from 'node:crypto';
import { digest } from '../common/keys.js';
import type { Read } from '../engine/read-set.js';
import { normalizeTag } from '../common/tags.js';
import type { Inspectable } from './inspectable.js';
import { hintOf } from '../graphql/policy/hints.js';
import { isTableTag, loaderOf, sourceOf } from './sources.js';

/** A `secret` family was made by a function for a private read, so its name may be a value too. */
type Visibility = 'public' | 'private' | 'secret' | 'unread';

const MAX_FAMILIES = 1000;
const MAX_SHOWN_LENGTH = 120;
/** Long enough to be a token, whatever the schema says of it. */
const OPAQUE = /[\w+/-]{20,}/g;

/** `event:` for `event:42`, and `user` for `user-42`. */
const familyOf = (tag: string) => /^(?:[^:]*:|[a-z]*)/i.exec(tag)?.[0] ?? '';

/**
 * Decides how much of a key or a tag an operator sees. Only what public fields alone are known to
 * use is spelled out; the rest gets a fingerprint, which tells values apart and reveals none.
 */
export class Privacy {
  /** Keeps a fingerprint from being matched against guesses. Replicas tell each other theirs. */
  readonly salt = randomUUID();
  private known: Map<string, Visibility> | undefined;

  constructor(private readonly cache: Inspectable) {}

  /** Tags that come from a function are known only once an entry has carried them. */
  learn(read: Read): void {
    const isPrivate = this.isPrivate(read);
    for (const family of read.entry.tags.map(familyOf)) {
      const guarded = this.families().has(family) ? 'private' : 'secret';
      this.note(family, isPrivate ? guarded : 'public');
    }
  }

  key(read: Read): string {
    const { key } = read.entry;
    const source = sourceOf(this.cache, key);
    const start = key.slice(0, key.indexOf(`${source}:`) + source.length + 1);
    return this.show(start, key.slice(start.length), !this.isPrivate(read));
  }

  tag(tag: string, salt: string = this.salt): string {
    if (isTableTag(this.cache, tag)) return tag;
    const family = familyOf(tag);
    const visibility = this.families().get(family);
    if (!visibility || visibility === 'secret') return this.show('', tag, false, salt);
    return this.show(family, tag.slice(family.length), visibility === 'public', salt);
  }

  isPublic(tag: string): boolean {
    if (isTableTag(this.cache, tag)) return true;
    return this.families().get(familyOf(tag)) === 'public' && this.tag(tag) === tag;
  }

  private show(start: string, rest: string, isPublic: boolean, salt: string = this.salt): string {
    const hide = (text: string) => text && `#${digest(salt + text).slice(0, 6)}`;
    if (!isPublic) return start + hide(rest);
    const shown = rest.replace(OPAQUE, hide);
    return (
      start + (shown.length > MAX_SHOWN_LENGTH ? `${shown.slice(0, MAX_SHOWN_LENGTH)}…` : shown)
    );
  }

  private isPrivate({ entry, policy }: Read): boolean {
    const served = loaderOf(this.cache, entry.key)?.options.serves ?? [];
    return [policy.label, ...served].some((coordinate) => this.isPrivateAt(coordinate));
  }

  private isPrivateAt(coordinate: string): boolean {
    const { plan } = this.cache;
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
    const { plan, loaders, engine } = this.cache;
    if (this.known || !plan) return this.known ?? new Map();
    this.known = new Map();
    const declare = (templates: readonly { literals: readonly string[] }[], as: Visibility) => {
      for (const { literals } of templates)
        this.note(familyOf(normalizeTag(literals[0] ?? '')), as);
    };
    for (const { tags } of engine.tables) {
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
