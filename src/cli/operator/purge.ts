import type { Command } from 'commander';
import type { PurgeResult } from '../../index.js';
import { askServer, serverOption } from './server-client.js';

export function addPurgeCommand(program: Command): void {
  program
    .command('purge')
    .description('invalidate tags on every replica of a running server')
    .argument('<tags...>', 'such as event:42, or table:events for all that a table feeds')
    .addOption(serverOption())
    .action(async (words: string[], { url }: { url?: URL }) => {
      // With no quotes, the shell may have split one tag at its spaces.
      const tags = words.some((word) => /\s/.test(word)) ? words : [words.join(' ')];
      const result = await askServer<PurgeResult>(url, 'cache/purge', { tags });
      for (const { inUse, message } of result.tags) (inUse ? console.log : console.error)(message);
    });
}
