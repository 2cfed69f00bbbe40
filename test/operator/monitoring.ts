import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../support/index.js';

export const deployed = (path: string) => join(projectRoot, 'deploy', path);
export const readDeployed = (path: string) => readFileSync(deployed(path), 'utf8');

const { panels } = JSON.parse(readDeployed('grafana/dashboard.json'));

export const dashboardQueries: string[] = panels.flatMap(({ targets }: any) =>
  targets.map(({ expr }: any) => expr),
);
