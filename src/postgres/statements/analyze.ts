import type { Node, SelectStmt } from 'libpg-query';
import { ANY_EFFECTS, NO_EFFECTS, type Analysis, type Effects } from './analysis.js';
import type { Definitions } from './definitions.js';
import { Dependencies } from './dependencies.js';
import { parser } from './parser.js';
import { EMPTY_SCOPE } from './scope.js';
import { findSplit, mentionsOf } from './split.js';
import { Survey, type KeyMatch } from './survey.js';
import { as, typeOf } from './syntax.js';

export const loadParser = (): Promise<void> => parser().loadModule();

/** Parsing blocks the event loop for a time that grows with the text. */
const MAX_TEXT_LENGTH = 100_000;
const NOT_A_READ = 'It is not a SELECT.';
/** Prisma 8 sends this on each client that it has not seen before. */
const SETS_ONE = /^SELECT set_config\(\$1, ?\$2, ?false\)$/i;
const SETTING = {
  onlySets: true,
  setsSession: 'lasting',
  reason: 'It changes a setting.',
} as const;

/** Never throws: what it cannot read is taken to do anything. */
export function analyze(text: string, definitions: Definitions): Analysis {
  if (text.length > MAX_TEXT_LENGTH) {
    return { ...ANY_EFFECTS, reason: `It is longer than ${MAX_TEXT_LENGTH} characters.` };
  }
  try {
    if (!definitions.standardStrings) {
      return { ...ANY_EFFECTS, reason: 'The setting standard_conforming_strings is off.' };
    }
    if (SETS_ONE.test(text)) return { ...NO_EFFECTS, ...SETTING };
    const parts = (parser().parseSync(text).stmts ?? []).flatMap(({ stmt }) =>
      stmt ? analyzeOne(stmt, definitions) : [],
    );
    if (parts.length === 1 && parts[0]) return parts[0];
    const some = (effect: keyof Effects) => parts.some((part) => part[effect]);
    return {
      reads: some('reads'),
      writes: some('writes'),
      commits: some('commits'),
      // It may fail half way, and leave a transaction open.
      setsSession: 'lasting',
      changesCatalog: some('changesCatalog'),
      reason: 'It is not a single statement.',
    };
  } catch {
    return { ...ANY_EFFECTS, reason: 'It could not be parsed.' };
  }
}

function analyzeOne(statement: Node, definitions: Definitions): Analysis {
  const survey = new Survey(definitions);
  const { hazards } = survey;
  const command = (effects: Partial<Effects>) => ({
    ...NO_EFFECTS,
    ...effects,
    reason: NOT_A_READ,
  });

  const select = as('SelectStmt', statement);
  if (select && !select.intoClause) return analyzeSelect(select, survey);
  if ('TransactionStmt' in statement) {
    const { kind = '' } = statement.TransactionStmt;
    return command({ commits: kind.includes('COMMIT'), writes: kind.endsWith('COMMIT_PREPARED') });
  }
  if ('VariableSetStmt' in statement) {
    const { name, is_local = false } = statement.VariableSetStmt;
    if (name !== 'TRANSACTION') hazards.set(name, is_local);
    return command({ setsSession: hazards.setsSession });
  }
  switch (typeOf(statement)) {
    case 'InsertStmt':
    case 'UpdateStmt':
    case 'DeleteStmt':
    case 'MergeStmt':
      survey.expressions(statement, EMPTY_SCOPE);
      return {
        ...NO_EFFECTS,
        writes: true,
        setsSession: hazards.setsSession,
        reason: 'It writes.',
      };
    case 'TruncateStmt':
      return { ...NO_EFFECTS, writes: true, reason: 'It writes.' };
    case 'VariableShowStmt':
      return command({ reads: true });
    case 'ClosePortalStmt':
    case 'ConstraintsSetStmt':
    case 'DeallocateStmt':
    case 'ListenStmt':
    case 'LockStmt':
    case 'NotifyStmt':
    case 'PrepareStmt':
    case 'UnlistenStmt':
      return command({});
    case 'DiscardStmt':
      return command({ setsSession: 'lasting' });
    case 'CallStmt':
    case 'CopyStmt':
    case 'DeclareCursorStmt':
    case 'ExecuteStmt':
    case 'ExplainStmt':
    case 'FetchStmt':
      return command({ ...ANY_EFFECTS, commits: false });
    default:
      return command({ writes: true, setsSession: 'lasting', changesCatalog: true });
  }
}

function analyzeSelect(select: SelectStmt, survey: Survey): Analysis {
  const { hazards, finder, unfollowed } = survey;
  const query = survey.statement(select);
  // Such a statement is there to see whether Postgres answers.
  if (survey.uses.length === 0) hazards.refuse('It reads no table.');
  const { reason, writes, setsSession } = hazards;
  const effects = { ...NO_EFFECTS, isSelect: true, reads: true, writes, setsSession };
  if (reason) return { ...effects, reason, unfollowed };

  // A parameter takes its type from its first mention, and `$1::real` would round an integer.
  const nodes = mentionsOf(select);
  const mentions = nodes.map((node) => as('ParamRef', node)?.number ?? 0);
  const families = new Map<number, string | undefined>();
  const loose = new Set<number>();
  nodes.forEach((node, at) => {
    const [number, family] = [mentions[at] ?? 0, finder.listed.get(node)];
    if (!family || (families.get(number) ?? family) !== family) loose.add(number);
    families.set(number, family);
  });
  const isSound = ({ list }: KeyMatch) =>
    list.operands.every((operand) => 'literal' in operand || !loose.has(operand.parameter));
  const uses = survey.uses.map(({ table, choices }) => ({
    table,
    choices: choices.filter((choice) => choice.every(isSound)),
  }));

  const lists = new Set(uses.flatMap(({ choices }) => choices.flat().map(({ list }) => list)));
  const split = findSplit(select, query, finder, mentions, (list) => lists.has(list));
  const cacheable = {
    dependencies: new Dependencies(uses, split?.list),
    split,
    parameterCount: Math.max(0, ...mentions),
    looseParameters: [...loose],
  };
  return { ...effects, cacheable };
}
