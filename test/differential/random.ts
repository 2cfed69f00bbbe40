import { crc32 } from 'node:zlib';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Choices that follow from a text alone. */
export class Random {
  private readonly generator;

  constructor(seed: string) {
    this.generator = xoroshiro128plus(Math.imul(crc32(seed), 0x9e3779b1));
    // Its first values are poorly mixed.
    for (let turn = 0; turn < 4; turn++) this.generator.next();
  }

  chance(probability: number): boolean {
    return uniformFloat64(this.generator) < probability;
  }

  /** From `least` to `most`, both included. */
  int(least: number, most: number): number {
    return least + Math.floor(uniformFloat64(this.generator) * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.int(0, choices.length - 1)];
  }

  several<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.int(least, most) }, (_, index) => make(index));
  }
}
