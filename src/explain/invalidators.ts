import type { FollowedTable } from '../postgres/follow-table.js';
import { normalizeTag, parseTagTemplate, type TagTemplate } from '../common/tags.js';
import type { SchemaPlan } from '../graphql/policy/plan.js';
import type { Invalidator } from './report.js';

/** Every write that is known to invalidate a tag. */
export class Invalidators {
  private readonly all: { template: TagTemplate; write: Omit<Invalidator, 'tag'> }[] = [];

  constructor(plan: SchemaPlan, tables: readonly FollowedTable[], byCode: readonly string[]) {
    for (const { table: name, tags, ignore } of tables) {
      for (const { template, columns } of tags) {
        const updates = columns
          ? { columns: [...new Set([...template.names, ...columns])] }
          : ignore.length > 0 && { except: ignore };
        this.all.push({ template, write: { by: 'table', name, ...updates } });
      }
    }
    for (const { coordinate: name, invalidates } of plan.fields.values()) {
      for (const template of invalidates) {
        this.all.push({ template, write: { by: 'mutation', name } });
      }
    }
    for (const template of byCode.map(parseTagTemplate)) {
      this.all.push({ template, write: { by: 'code', name: 'cache.invalidate' } });
    }
  }

  /** Each write has the tag as it spells it, so `event:{key}` and `event:{id}` are seen as one. */
  of(tag: TagTemplate): Invalidator[] {
    return this.all
      .filter(({ template }) => fits(template, tag) || fits(tag, template))
      .map(({ template, write }) => ({ tag: template.source, ...write }));
  }
}

/** A placeholder stands for one part of a tag, between colons. */
function fits(tag: TagTemplate, { literals }: TagTemplate): boolean {
  const escaped = literals.map((literal) => normalizeTag(literal).replace(/\W/g, '\\$&'));
  return new RegExp(`^${escaped.join('[^:]*')}$`).test(normalizeTag(tag.source));
}
