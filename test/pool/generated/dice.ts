import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

export class Dice {
  private readonly generator;

  constructor(seed: number) {
    this.generator = xoroshiro128plus(seed);
    // Near seeds begin alike.
    this.generator.jump();
  }

  from(least: number, most: number): number {
    return uniformInt(this.generator, least, most);
  }

  chance(percent: number): boolean {
    return this.from(1, 100) <= percent;
  }

  pick<T>(options: readonly T[]): T {
    return options[this.from(0, options.length - 1)]!;
  }

  some<T>(least: number, most: number, make: (at: number) => T): T[] {
    return Array.from({ length: this.from(least, most) }, (_, at) => make(at));
  }
}
