// The Mersenne Twister as Python's `random.Random(seed)` runs it, so that seeds give the same mazes.

const WORDS = 624;
const SHIFT = 397;

export class MersenneTwister {
  /** @param {number} seed a whole number below 2 ** 53 */
  constructor(seed) {
    const state = new Uint32Array(WORDS);
    const high = Math.floor(seed / 2 ** 32);
    const key = high ? [seed % 2 ** 32, high] : [seed];
    /** @type {(index: number, factor: number) => number} */
    const spread = (index, factor) =>
      Math.imul(state[index - 1] ^ (state[index - 1] >>> 30), factor);
    state[0] = 19650218;
    for (let index = 1; index < WORDS; index++) state[index] = spread(index, 1812433253) + index;
    for (let round = 0, index = 1; round < 2 * WORDS - 1; round++) {
      const part = round % key.length;
      if (round < WORDS) state[index] = (state[index] ^ spread(index, 1664525)) + key[part] + part;
      else state[index] = (state[index] ^ spread(index, 1566083941)) - index;
      if (++index === WORDS) {
        state[0] = state[WORDS - 1];
        index = 1;
      }
    }
    state[0] = 0x80000000;
    this.state = state;
    this.index = 0;
  }

  nextWord() {
    const { state, index } = this;
    this.index = (index + 1) % WORDS;
    const joined = (state[index] & 0x80000000) | (state[this.index] & 0x7fffffff);
    let word = state[(index + SHIFT) % WORDS] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
    state[index] = word;
    word ^= word >>> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    return (word ^ (word >>> 18)) >>> 0;
  }

  /** @param {number[]} options */
  choice(options) {
    for (;;) {
      const index = this.nextWord() >>> Math.clz32(options.length);
      if (index < options.length) return options[index];
    }
  }
}
