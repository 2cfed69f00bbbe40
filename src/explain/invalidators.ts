import type { FollowedTable } from '../postgres/follow-table.js';
import { parseTagTemplate, type TagTemplate } from '../common/tags.js';
import { canMatch } from '../graphql/policy/emitters.js';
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
      .filter(({ template }) => canMatch(template, tag))
      .map(({ template, write }) => ({ tag: template.source, ...write }));
  }
}
