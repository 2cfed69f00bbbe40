import { InvalidArgumentError } from 'commander';

export function positive(text: string) {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Expected a number above 0.');
}
