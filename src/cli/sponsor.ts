import { openDatabase } from '../app/database/open.js';
import type { Env } from '../app/env.js';
import { sponsorPost } from '../app/feed/sponsor.js';
import { readSettings } from '../app/settings.js';

interface SponsorOptions {
  handle: string;
  body: string;
  event?: string;
  for: number;
}

export async function sponsor(env: Env, options: SponsorOptions): Promise<void> {
  const database = await openDatabase(readSettings(env));
  try {
    const until = new Date(Date.now() + options.for);
    const post = await sponsorPost(database.prisma, { ...options, until });
    console.log(`Post ${post.id} is sponsored until ${until.toISOString()}.`);
  } finally {
    await database.close();
  }
}
