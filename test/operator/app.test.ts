import { expect, test } from 'vitest';
import { createApp } from '../../src/app/app.js';
import { createOperator } from '../../src/app/operator.js';
import { TOKEN } from './server.js';

const DATABASE_URL = 'postgres://127.0.0.1/never-connected';

test.each([
  [{ HOST: '127.0.0.1' }, true],
  [{ HOST: '0.0.0.0' }, false],
  [{ HOST: '127.0.0.1', DATABASE_URL }, false],
  [{ HOST: '0.0.0.0', DATABASE_URL, ADMIN_TOKEN: TOKEN }, true],
])("with %j, the operator's pages being on is %s", (env, on) => {
  const app = createApp(env);
  expect(createOperator(app, env) !== undefined).toBe(on);
});
