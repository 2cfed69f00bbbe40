import type { Command } from 'commander';

/** Adds the commands that inspect and steer the cache. */
export function addOperatorCommands(_program: Command): void {}
