import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openCache } from '../pool/world.js';
import { defer, startPostgres, temporaryFolder } from '../support/index.js';

test('a pool that leads to a standby is refused by name', async () => {
  const folder = temporaryFolder('standby', '/tmp');
  defer(() => folder.remove());
  const copy = join(folder.path, 'data');
  await (await startPostgres()).saveCopy(copy);
  writeFileSync(join(copy, 'standby.signal'), '');
  const standby = await startPostgres({ copyOf: copy });
  await expect(openCache(standby)).rejects.toThrow('it leads to a standby');
});
