import type { Command } from 'commander';
import { addExplainCommand } from './explain.js';
import { addPurgeCommand } from './purge.js';
import { addSizeCommand } from './size.js';
import { addStatementsCommand } from './statements.js';
import { addTuneCommand } from './tune.js';

/** Adds the commands that inspect and steer the cache. */
export function addOperatorCommands(program: Command): void {
  addExplainCommand(program);
  addTuneCommand(program);
  addStatementsCommand(program);
  addPurgeCommand(program);
  addSizeCommand(program);
}
