import { compileFunction } from 'node:vm';
import { Pending } from './pending.js';
import { pathOf, type PlannedField, type Selection } from './plan.js';

/**
 * Writes out the loop of `Execution.executeFields` for one selection. V8 reads and writes a property
 * several times faster where the code names it. The code assumes nothing about the data: whatever is
 * not a plain scalar goes back to the methods that the loop itself calls.
 *
 * Only GraphQL names enter the text, and each is quoted.
 */
export function compile({ fields }: Selection): NonNullable<Selection['compiled']> {
  const code = `
    ${fields.map((_, index) => `const field${index} = fields[${index}];`).join('\n')}
    return function executeFields(execution, source, parent) {
      const results = { ${fields.map(({ key }) => `${JSON.stringify(key)}: null`).join(', ')} };
      let all, value, path;
      try {
        ${fields.map(codeOfField).join('\n')}
      } catch (error) {
        return execution.abandonObject(all, error);
      }
      return all ?? results;
    };`;
  const link = compileFunction(code, ['fields', 'pathOf', 'Pending']);
  return link(fields, pathOf, Pending) as ReturnType<typeof compile>;
}

function codeOfField(planned: PlannedField, index: number): string {
  const field = `field${index}`;
  const key = JSON.stringify(planned.key);
  const execute = `value = execution.executeField(${field}, source, parent);`;
  return `
    ${planned.coerceArguments ? execute : `if (${field}.definition.resolve) ${execute} else ${codeOfProperty(planned, field)}`}
    results[${key}] = value;
    if (typeof value === 'object' && value instanceof Pending) {
      all = execution.waitFor(all, results, ${key}, value);
    }`;
}

function codeOfProperty({ name, shape }: PlannedField, field: string): string {
  const isScalar = `typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean'`;
  const general = `execution.completeProperty(${field}, source, (path = pathOf(${field}, parent)), value)`;
  const scalar = `execution.completeScalar(${field}, parent, value, ${field}.shape.of.serialize(value))`;
  return `try {
      path = undefined;
      value = source[${JSON.stringify(name)}];
      value = ${shape.kind === 'leaf' ? `${isScalar} ? ${scalar} : ${general}` : general};
    } catch (error) {
      value = execution.handleError(error, ${field}, ${field}.shape, path ?? pathOf(${field}, parent));
    }`;
}
