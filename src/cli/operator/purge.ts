import type { Command } from 'commander';
import type { PurgeResult } from '../../index.js';
import { askServer, serverOption } from './server-client.js';

export function addPurgeCommand(program: Command): void {
  program
    .command('purge')
    .description('invalidate tags on every replica of a running server')
    .argument('<tags...>', 'such as event:42, or table:events for all that a table feeds')
    .addOption(serverOption())
    .action(async (tags: string[], { url }: { url?: URL }) => {
      const { purged, unfamiliar } = await askServer<PurgeResult>(url, 'cache/purge', { tags });
      console.log(`Purged ${purged} ${purged === 1 ? 'tag' : 'tags'}.`);
      for (const index of unfamiliar) {
        console.error(
          `Nothing is known to use a tag like ${JSON.stringify(tags[index])}. Check its spelling.`,
        );
      }
    });
}
