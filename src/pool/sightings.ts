import { crc32 } from 'node:zlib';

const SLOTS = 2 ** 17;

/** Roughly which texts came up lately, in half a megabyte. A wrong answer costs only time. */
export class Sightings {
  private readonly slots = new Uint32Array(SLOTS);

  /** Notes the text, and says whether it was noted before. */
  again(text: string): boolean {
    const sum = crc32(text);
    const seen = this.slots[sum % SLOTS] === sum;
    this.slots[sum % SLOTS] = sum;
    return seen;
  }
}
