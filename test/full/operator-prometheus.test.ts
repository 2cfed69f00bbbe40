import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dashboardQueries, deployed, readDeployed } from '../operator/monitoring.js';
import { NOTE, useHost } from '../operator/notes.js';
import { TOKEN } from '../operator/server.js';
import { defer, eventually, freePort, launch, run, temporaryFolder } from '../support/index.js';

const { start } = useHost();

test('every alert fires on its fault, and only then', async () => {
  const tests = 'prometheus/alerts.test.yml';
  expect(await run('promtool', ['test', 'rules', deployed(tests)])).toContain('SUCCESS');
  const alertsIn = (path: string) => new Set(readDeployed(path).match(/Frescor[A-Z]\w+/g));
  expect(alertsIn(tests)).toEqual(alertsIn('prometheus/alerts.yml'));
});

test('Prometheus scrapes with the shipped settings, and has data for every panel', async () => {
  const { client, scrape, port } = await start();
  await client.data(NOTE);
  await run('promtool', ['check', 'metrics'], { input: await scrape() });

  const { path: cwd } = temporaryFolder('prometheus');
  const settings = readDeployed('prometheus/prometheus.yml');
  writeFileSync(
    join(cwd, 'prometheus.yml'),
    settings.replace('15s', '1s').replace('4000', `${port}`),
  );
  writeFileSync(join(cwd, 'admin-token'), `${TOKEN}\n`);
  copyFileSync(deployed('prometheus/alerts.yml'), join(cwd, 'alerts.yml'));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data'];
  const prometheus = launch('prometheus', [...flags, `--web.listen-address=${address}`], { cwd });
  defer(() => prometheus.kill());

  expect(dashboardQueries).not.toEqual([]);
  for (const template of dashboardQueries) {
    const query = template.replaceAll('$job', 'frescor').replaceAll('$__rate_interval', '1m');
    await eventually(async () => {
      const response = await fetch(
        `http://${address}/api/v1/query?query=${encodeURIComponent(query)}`,
      );
      expect(await response.json(), query).toHaveProperty('data.result.0.value');
    }, 60_000);
  }
});
