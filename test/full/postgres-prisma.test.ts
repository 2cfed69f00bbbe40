// Prisma's CLI downloads its schema engine, so this drives the WebAssembly build of the same one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PrismaPg } from '@prisma/adapter-pg';
import { bindMigrationAwareSqlAdapterFactory } from '@prisma/driver-adapter-utils';
import * as bindings from '@prisma/schema-engine-wasm/schema_engine_bg';
import pg from 'pg';
import { expect, test } from 'vitest';
import { followSql } from '../../src/postgres/follow-sql.js';
import { emittedBy, startCatalog } from '../postgres/world.js';
import { defer, freshDatabase, projectRoot, type Database } from '../support/index.js';

const read = (path: string) => readFileSync(join(projectRoot, path));
const wasm = read('node_modules/@prisma/schema-engine-wasm/schema_engine_bg.wasm');
const { instance } = await WebAssembly.instantiate(wasm, { './schema_engine_bg.js': bindings });
const exports = instance.exports as any;
(bindings as any)['__wbg_set_wasm'](exports);
exports['__wbindgen_start']?.();

const [TEXT, TEXT_ARRAY] = [25, 1009];
/** The catalog's types "char" and name, which the adapter does not know. */
const AS_TEXT: Record<number, number> = { 18: TEXT, 19: TEXT, 1002: TEXT_ARRAY, 1003: TEXT_ARRAY };

async function adapterFor({ url }: Database) {
  const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
  defer(() => void pool.end());
  const query = pool.query.bind(pool);
  pool.query = (async (config: any, values: any) => {
    const result = await query(config, values);
    for (const field of result.fields)
      field.dataTypeID = AS_TEXT[field.dataTypeID] ?? field.dataTypeID;
    return result;
  }) as any;
  // The adapter would cut a script at each semicolon, also within a function's body.
  return Object.assign(await new PrismaPg(pool).connect(), {
    executeScript: (text: string) => query(text).then(() => {}),
  });
}

async function project(content: string, scripts: string[]) {
  const db = await freshDatabase();
  const factory = bindMigrationAwareSqlAdapterFactory({
    provider: 'postgres',
    adapterName: 'pg',
    connect: () => adapterFor(db),
    connectToShadowDb: async () => adapterFor(await freshDatabase()),
  });
  const engine = await bindings.SchemaEngine.new(
    { datamodels: [['schema.prisma', content]] },
    () => {},
    factory,
  );
  const schema = { files: [{ path: 'schema.prisma', content }] };
  const filters = { externalTables: [], externalEnums: [] };
  const migrationsList = {
    baseDir: '.',
    lockfile: { path: 'migration_lock.toml', content: 'provider = "postgresql"' },
    shadowDbInitScript: '',
    migrationDirectories: scripts.map((value, index) => ({
      path: `${index}_step`,
      migrationFile: { path: 'migration.sql', content: { tag: 'ok' as const, value } },
    })),
  };
  const deploy = () => engine.applyMigrations({ migrationsList, filters });
  await deploy();
  return {
    db,
    async reset() {
      await engine.reset({ filter: filters });
      await deploy();
    },
    /** What `migrate dev`, `migrate diff` and `db push` would each do. */
    drift: async () => ({
      dev: (await engine.devDiagnostic({ migrationsList, filters })).action.tag,
      devSteps: (await engine.evaluateDataLoss({ migrationsList, schema, filters })).migrationSteps,
      diff: (
        await engine.diff({
          from: { tag: 'schemaDatasource', ...schema, configDir: '.' },
          to: { tag: 'schemaDatamodel', ...schema },
          script: true,
          exitCode: true,
          filters,
        })
      ).stdout?.trim(),
      push: (await engine.schemaPush({ force: true, schema, filters })).executedSteps,
    }),
  };
}

const NONE = {
  dev: 'createMigration',
  devSteps: 0,
  diff: '-- This is an empty migration.',
  push: 0,
};

test('Prisma sees no drift, and the triggers work after a reset', async () => {
  const { db, drift, reset } = await project(
    'datasource db {\n provider = "postgresql"\n}\nmodel Post {\n id Int @id\n}',
    ['CREATE TABLE "Post" (id int PRIMARY KEY)', followSql(['Post'])],
  );
  expect(await drift()).toEqual(NONE);
  await reset();
  expect(await drift()).toEqual(NONE);
  expect((await startCatalog(db)).catalog.keyedTables()).toHaveLength(1);
  expect(await emittedBy(db, 'INSERT INTO "Post" VALUES (1)')).toEqual([
    'key:post.id:1',
    'write:post',
  ]);

  await db.sql('CREATE TABLE stray ()');
  expect(await drift()).toMatchObject({ dev: 'reset', push: 1 });
});
