import type { FollowedTable } from '../../cache/outbox/follow-table.js';
import { parseTagTemplate, type TagTemplate } from '../../cache/tags.js';
import type { SchemaPlan } from '../policy/plan.js';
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
      for (const template of invalidates)
        this.all.push({ template, write: { by: 'mutation', name } });
    }
    for (const template of byCode.map(parseTagTemplate)) {
      this.all.push({ template, write: { by: 'code', name: 'cache.invalidate' } });
    }
  }

  of(tag: TagTemplate): Invalidator[] {
    return this.all
      .filter(({ template }) => overlap(template, tag))
      .map(({ write }) => ({ tag: tag.source, ...write }));
  }

  /** The template behind a tag that a function gave for a sample key, or else the tag itself. */
  templateOf(tag: string): TagTemplate {
    const constant = { source: tag, literals: [tag], names: [] };
    return this.all.find(({ template }) => overlap(template, constant))?.template ?? constant;
  }
}

/** Two templates must agree around their placeholders; a constant must fit the other's pattern. */
function overlap(one: TagTemplate, other: TagTemplate): boolean {
  if (one.names.length === 0) return patternOf(other).test(one.source);
  if (other.names.length === 0) return patternOf(one).test(other.source);
  return one.literals.join('{}') === other.literals.join('{}');
}

function patternOf({ literals }: TagTemplate): RegExp {
  const escaped = literals.map((literal) => literal.replace(/\W/g, '\\$&'));
  return new RegExp(`^${escaped.join('.*')}$`, 's');
}
