import { startProxy, type Tap } from './proxy.js';

export interface Statement {
  text: string;
  values: (string | null)[];
}

export type StatementPattern = RegExp | ((statement: Statement) => boolean);
export type SqlProxy = Awaited<ReturnType<typeof startSqlProxy>>;

interface Hold {
  pattern: StatementPattern;
  released: boolean;
  onAnswered(): void;
}

const PROTOCOL_VERSION = 3;
const READY_FOR_QUERY = Buffer.from('Z\0\0\0\x05', 'latin1');
const HOUSEKEEPING =
  /frescor_|_prisma_migrations|^\s*(BEGIN|COMMIT|ROLLBACK|SET|DEALLOCATE|SELECT 1\s*;?\s*$)/i;

const isDataQuery = ({ text }: Statement) => !HOUSEKEEPING.test(text);

const matches = (pattern: StatementPattern, statement: Statement) =>
  pattern instanceof RegExp ? pattern.test(statement.text) : pattern(statement);

function readFields(body: Buffer) {
  let offset = 0;
  const take = (length: number) => body.subarray(offset, (offset += length));
  return {
    take,
    count: () => take(2).readUInt16BE(),
    string: () =>
      take(body.indexOf(0, offset) + 1 - offset)
        .toString()
        .slice(0, -1),
    value() {
      const length = take(4).readInt32BE();
      return length < 0 ? null : take(length).toString();
    },
  };
}

/** Follows a client's side of the Postgres wire protocol, and reports each statement it runs. */
function createStatementReader(onStatement: (statement: Statement) => void) {
  const prepared = new Map<string, string>();
  let pending: Buffer = Buffer.alloc(0);
  // Messages have no type byte until the start-up message has passed.
  let typeLength = 0;

  function read(type: string, body: Buffer) {
    const fields = readFields(body);
    if (type === '' && fields.count() === PROTOCOL_VERSION) typeLength = 1;
    if (type === 'Q') onStatement({ text: fields.string(), values: [] });
    if (type === 'P') prepared.set(fields.string(), fields.string());
    if (type === 'B') {
      fields.string(); // the portal
      const text = prepared.get(fields.string()) ?? '';
      fields.take(2 * fields.count()); // the values' formats
      onStatement({ text, values: Array.from({ length: fields.count() }, () => fields.value()) });
    }
  }

  return (chunk: Buffer) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= typeLength + 4) {
      const end = typeLength + pending.readUInt32BE(typeLength);
      if (pending.length < end) return;
      read(pending.toString('latin1', 0, typeLength), pending.subarray(typeLength + 4, end));
      pending = pending.subarray(end);
    }
  };
}

/** A fault proxy for Postgres that also records statements, and can hold the reply to one. */
export async function startSqlProxy(databaseUrl: string) {
  const statements: Statement[] = [];
  const waitingHolds = new Set<Hold>();
  let flushReplies = () => {};

  function createTap(flush: () => void): Tap {
    flushReplies = flush;
    let hold: Hold | undefined;
    return {
      onRequest: createStatementReader((statement) => {
        statements.push(statement);
        const match = [...waitingHolds].find(({ pattern }) => matches(pattern, statement));
        if (!match) return;
        waitingHolds.delete(match);
        hold = match;
      }),
      onReply(chunk) {
        if (chunk.subarray(-6, -1).equals(READY_FOR_QUERY)) hold?.onAnswered();
      },
      isHolding: () => hold?.released === false,
    };
  }

  return {
    ...(await startProxy(databaseUrl, createTap)),
    /** Every statement since the last `reset`. */
    statements: () => [...statements],
    /** The same without the outbox's, migrations', health checks' and transaction control. */
    dataQueries: (pattern: StatementPattern = () => true) =>
      statements.filter((statement) => isDataQuery(statement) && matches(pattern, statement)),
    reset() {
      statements.length = 0;
    },
    /** Lets the next matching statement run, and keeps its reply back until `release`. */
    holdReply(pattern: StatementPattern) {
      const hold: Hold = { pattern, released: false, onAnswered() {} };
      waitingHolds.add(hold);
      return {
        /** Resolves once Postgres has answered, so the rows it read are fixed. */
        reached: new Promise<void>((resolve) => (hold.onAnswered = resolve)),
        release() {
          waitingHolds.delete(hold);
          hold.released = true;
          flushReplies();
        },
      };
    },
  };
}
