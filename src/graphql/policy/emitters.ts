import { normalizeTag, type TagTemplate } from '../../common/tags.js';

/** Whether two templates can spell the same tag, as `event:{key}` and `event:{id}` can. */
export const canMatch = (one: TagTemplate, other: TagTemplate): boolean =>
  fits(one, other) || fits(other, one);

/** A placeholder stands for one part of a tag, between colons. */
function fits(tag: TagTemplate, { literals }: TagTemplate): boolean {
  const escaped = literals.map((literal) => normalizeTag(literal).replace(/\W/g, '\\$&'));
  return new RegExp(`^${escaped.join('[^:]*')}$`).test(normalizeTag(tag.source));
}
