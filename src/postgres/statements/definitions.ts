import type { KeyedTable } from '../key-tags.js';
import { queryJson, type Sql } from '../sql.js';
import { SESSION } from './session.js';

interface Named {
  readonly schema: string;
  readonly name: string;
}

export interface Relation extends Named {
  readonly oid: number;
  /** As in `pg_class.relkind`. */
  readonly kind: string;
  readonly system: boolean;
  readonly rowSecurity: boolean;
  /** The role may read every column, those of the system too. */
  readonly readsAll: boolean;
  /** A view's SELECT. */
  readonly definition: string | null;
  readonly columns: readonly {
    readonly name: string;
    readonly type: number;
    /** Its collation calls two texts equal only if they are the same. */
    readonly deterministic: boolean;
    readonly unique: boolean;
    readonly indexed: boolean;
  }[];
}

interface TypeRow extends Named {
  readonly oid: number;
  /** As in `pg_type.typtype`. */
  readonly kind: string;
  readonly category: string;
  /** A domain's base, an array's element or a range's bound. */
  readonly inner: number;
  /** One of its casts or operators runs code of the app's own. */
  readonly customized: boolean;
}

/** Values of one family are equal exactly when Postgres prints them alike. */
export type Family = 'integer' | 'text' | 'uuid' | 'boolean' | `enum ${number}`;

export interface DataType {
  readonly name: string;
  readonly family: Family | undefined;
  /** It reads words such as "now" from text. */
  readonly temporal: boolean;
  /** Its values, and what can be done with them, depend on nothing that the cache cannot see. */
  readonly understood: boolean;
  /** A cast to a domain runs its checks. */
  readonly domain: boolean;
}

/** All the functions, or operators, of one name in one schema. */
export interface Routine extends Named {
  readonly builtIn: boolean;
  /** Immutable, and in Postgres or in C. A function in SQL may say so and read a table. */
  readonly pure: boolean;
  readonly volatile: boolean;
  readonly returnsSet?: boolean;
}

interface Snapshot {
  readonly session: string;
  readonly standardStrings: boolean;
  readonly searchPath: string[];
  readonly relations: Relation[] | null;
  readonly types: TypeRow[];
  readonly functions: Routine[];
  readonly operators: Routine[] | null;
}

/** What comes with Postgres has a lower OID than this. */
const FIRST_USER_OID = 16_384;

const READ = `WITH routines AS (
  SELECT p.oid, proname AS name, nspname AS schema, p.oid < ${FIRST_USER_OID} AS "builtIn",
    provolatile = 'v' AS volatile, proretset,
    provolatile = 'i' AND (p.oid < ${FIRST_USER_OID} OR lanname IN ('c', 'internal') AND (
      prokind <> 'a' OR p.oid IN (
        SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e'))) AS pure
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang
), custom AS (
  SELECT * FROM routines WHERE NOT "builtIn" AND NOT pure
), customized AS (
  SELECT unnest(ARRAY[castsource, casttarget]) AS oid FROM pg_cast JOIN custom c ON c.oid = castfunc
  UNION SELECT unnest(ARRAY[oprleft, oprright]) FROM pg_operator JOIN custom c ON c.oid = oprcode
    WHERE oprname IN ('=', '<>', '<', '<=', '>', '>=')
)
SELECT json_build_object(
  'session', ${SESSION},
  'standardStrings', current_setting('standard_conforming_strings')::boolean,
  'searchPath', current_schemas(true),
  'relations', (SELECT json_agg(relation) FROM (
    SELECT c.oid::int8, nspname AS schema, relname AS name, relkind AS kind, system,
      relrowsecurity AS "rowSecurity", has_table_privilege(c.oid, 'SELECT') AS "readsAll",
      CASE WHEN relkind = 'v' AND NOT system THEN pg_get_viewdef(c.oid) END AS definition,
      ARRAY(
        SELECT json_build_object('name', attname, 'type', atttypid::int8,
          'deterministic', coalesce(collisdeterministic, true),
          'indexed', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND attnum = ANY (indkey)),
          'unique', (relkind = 'p' OR NOT relhassubclass) AND EXISTS (SELECT FROM pg_index
            WHERE indrelid = c.oid AND indisunique AND indnkeyatts = 1 AND indkey[0] = attnum
              AND indisvalid AND indpred IS NULL))
        FROM pg_attribute LEFT JOIN pg_collation l ON l.oid = attcollation
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND NOT system
        ORDER BY attnum) AS columns
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
      LATERAL (SELECT nspname IN ('pg_catalog', 'information_schema') AS system) owner
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't') relation),
  'types', (SELECT json_agg(type) FROM (
    SELECT t.oid::int8, nspname AS schema, typname AS name, typtype AS kind, typcategory AS category,
      coalesce(nullif(typbasetype, 0), CASE WHEN typcategory = 'A' THEN typelem END,
        (SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid), 0)::int8 AS inner,
      t.oid >= ${FIRST_USER_OID} AND t.oid IN (SELECT oid FROM customized) AS customized
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace) type),
  'functions', (SELECT json_agg(routine) FROM (
    SELECT schema, name, "builtIn", bool_and(pure) AS pure, bool_or(volatile) AS volatile,
      bool_or(proretset) AS "returnsSet"
    FROM routines GROUP BY 1, 2, 3) routine),
  'operators', (SELECT json_agg(operator) FROM (
    SELECT nspname AS schema, oprname AS name, "builtIn", pure, volatile
    FROM pg_operator o JOIN routines r ON r.oid = oprcode JOIN pg_namespace n ON n.oid = oprnamespace
    WHERE o.oid >= ${FIRST_USER_OID} AND NOT pure) operator)
)::text AS json`;

const FAMILIES = new Map<string, Family>([
  ['int2', 'integer'],
  ['int4', 'integer'],
  ['int8', 'integer'],
  ['text', 'text'],
  ['varchar', 'text'],
  ['uuid', 'uuid'],
  ['bool', 'boolean'],
]);

/** These print names from the catalog, or take their zone from today's date. */
const UNSTEADY_TYPE = /^(reg.*|aclitem|timetz|.*multirange)$/;

const UNKNOWN_TYPE: DataType = {
  name: 'unknown',
  family: undefined,
  temporal: false,
  understood: false,
  domain: false,
};

/** What the names in a statement mean, on a new connection of the pool, at one moment. */
export class Definitions {
  readonly session: string;
  /** Without it, Postgres reads a backslash in a literal as the parser here does not. */
  readonly standardStrings: boolean;
  private readonly searchPath: readonly string[];
  private readonly relations: Map<string, Relation[]>;
  private readonly types: Map<string, TypeRow[]>;
  private readonly typesByOid: Map<number, TypeRow>;
  private readonly functions: Map<string, Routine[]>;
  private readonly operators: Map<string, Routine[]>;

  private constructor(
    snapshot: Snapshot,
    readonly keyedTable: (oid: number) => KeyedTable | undefined,
  ) {
    this.session = snapshot.session;
    this.standardStrings = snapshot.standardStrings;
    this.searchPath = snapshot.searchPath;
    this.relations = byName(snapshot.relations ?? []);
    this.types = byName(snapshot.types);
    this.typesByOid = new Map(snapshot.types.map((type) => [type.oid, type]));
    this.functions = byName(snapshot.functions);
    this.operators = byName(snapshot.operators ?? []);
  }

  static async read(sql: Sql, keyedTable: Definitions['keyedTable']): Promise<Definitions> {
    return new Definitions(await queryJson<Snapshot>(sql, READ), keyedTable);
  }

  relation(name: readonly string[]): Relation | undefined {
    return this.visible(this.relations, name)[0];
  }

  typeNamed(name: readonly string[]): DataType {
    return this.type(this.visible(this.types, name)[0]?.oid ?? 0);
  }

  type(oid: number): DataType {
    const row = this.typesByOid.get(oid);
    if (!row) return UNKNOWN_TYPE;
    const inner = row.inner ? this.type(row.inner) : undefined;
    const builtIn = row.oid < FIRST_USER_OID;
    const domain = row.kind === 'd';
    const own = row.kind === 'e' ? (`enum ${oid}` as const) : undefined;
    return {
      name: row.name,
      family: domain ? inner?.family : builtIn ? FAMILIES.get(row.name) : own,
      temporal: inner?.temporal ?? row.category === 'D',
      understood:
        !row.customized &&
        row.kind !== 'c' &&
        !(builtIn && UNSTEADY_TYPE.test(row.name)) &&
        inner?.understood !== false,
      domain: domain || inner?.domain === true,
    };
  }

  /** Postgres chooses among them by the types of the arguments, so any of them may be meant. */
  functionsNamed(name: readonly string[]): Routine[] {
    return this.visible(this.functions, name);
  }

  /** Only those that the app or an extension added, and that are not pure. */
  operatorsNamed(name: readonly string[]): Routine[] {
    return this.visible(this.operators, name);
  }

  private visible<T extends Named>(index: Map<string, T[]>, name: readonly string[]): T[] {
    const candidates = index.get(name.at(-1) ?? '') ?? [];
    const schemas = name.length > 1 ? name.slice(-2, -1) : this.searchPath;
    return schemas.flatMap((schema) => candidates.filter((one) => one.schema === schema));
  }
}

function byName<T extends Named>(rows: readonly T[]): Map<string, T[]> {
  const index = new Map<string, T[]>();
  for (const row of rows) {
    const namesakes = index.get(row.name);
    if (namesakes) namesakes.push(row);
    else index.set(row.name, [row]);
  }
  return index;
}
