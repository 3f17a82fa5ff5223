// SplitMix64 as mazes/generation/rng.py runs it. A word is two halves, since BigInt is slow.

const HALF = 2 ** 32;

export class SplitMix {
  /**
   * The stream that begins at word number `purpose` of a seed's own stream.
   * @param {number} seed a whole number below 2 ** 53
   * @param {number} purpose
   */
  constructor(seed, purpose) {
    this.stateHigh = this.high = Math.floor(seed / HALF);
    this.stateLow = this.low = seed % HALF;
    for (let word = 0; word <= purpose; word++) this.nextWord();
    [this.stateHigh, this.stateLow] = [this.high, this.low];
  }

  /** Leaves the word in `high` and `low`. */
  nextWord() {
    const low = this.stateLow + 0x7f4a7c15;
    this.high = this.stateHigh = (this.stateHigh + 0x9e3779b9 + Number(low >= HALF)) >>> 0;
    this.low = this.stateLow = low >>> 0;
    this.fold(30);
    this.multiply(0xbf58476d, 0x1ce4e5b9);
    this.fold(27);
    this.multiply(0x94d049bb, 0x133111eb);
    this.fold(31);
  }

  /** word ^= word >> shift @param {number} shift */
  fold(shift) {
    this.low = (this.low ^ ((this.low >>> shift) | (this.high << (32 - shift)))) >>> 0;
    this.high = (this.high ^ (this.high >>> shift)) >>> 0;
  }

  /** @type {(high: number, low: number) => void} */
  multiply(high, low) {
    const bottom = Math.imul(this.low, low) >>> 0;
    const carry = Math.round((this.low * low - bottom) / HALF); // a double errs by far less than ½
    this.high = (Math.imul(this.high, low) + Math.imul(this.low, high) + carry) >>> 0;
    this.low = bottom;
  }

  /** A uniform draw from 0 to `bound` − 1. @param {number} bound below 2 ** 26 */
  below(bound) {
    for (;;) {
      this.nextWord();
      const draw = ((this.high % bound) * (HALF % bound) + this.low) % bound;
      if (this.high < HALF - 1 || this.low - draw <= HALF - bound) return draw;
    }
  }

  /** @param {number[]} options */
  choice(options) {
    return options[this.below(options.length)];
  }

  /** @param {number[]} items */
  shuffled(items) {
    for (let last = items.length - 1; last > 0; last--) {
      const other = this.below(last + 1);
      [items[last], items[other]] = [items[other], items[last]];
    }
    return items;
  }
}
