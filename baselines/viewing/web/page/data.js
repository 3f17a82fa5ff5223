// What the export put into the page.

import { part } from "./dom.js";

/**
 * @typedef {object} PageData
 * @property {{size: number[], generator: string, braid: number}} task
 * @property {Record<string, string> | null} embedded walls by seed, if the page cannot carve them
 * @property {Record<string, import("./network.js").NetworkFile>} champions by label
 * @property {number} championVersion
 * @property {string | null} replays `Replays` as JSON, deflated, in base 64
 * @property {string[]} names of the sensors, then the actions
 * @property {Record<string, string>} colours
 * @property {string[]} sprites a leading panda at each heading, then one of the crowd
 *
 * @typedef {object} Replays
 * @property {number[]} mazeSeeds
 * @property {string[]} games as the letters F, L and R
 * @property {{number: number, bestFitness: number, meanFitness: number, best: number,
 *   pandas: number[][]}[]} generations a panda is an index into `games` for each maze
 */

/** @type {PageData} */
export const PAGE = JSON.parse(part("#data", HTMLScriptElement).text);

/** @type {(packed: string) => Promise<Replays>} */
export function unpackReplays(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}
