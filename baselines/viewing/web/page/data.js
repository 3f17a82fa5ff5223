// What the export put into the page.

import { part } from "./dom.js";

/**
 * @typedef {object} PageData
 * @property {import("./engine/generators.js").Recipe} recipe
 * @property {string | null} maze the text of a maze file to begin on
 * @property {Record<string, import("./neat/network.js").NetworkFile>} champions by name
 * @property {number} championVersion
 * @property {Replays | null} replays
 * @property {{inputs: string[], actions: string[]}} names
 * @property {Record<string, string>} colours
 * @property {string[]} sprites a leading panda at each heading, then one of the crowd
 *
 * @typedef {object} Replays
 * @property {number[]} mazeSeeds
 * @property {number[]} numbers of the generations that were kept
 * @property {string} packed `ReplayedGames` as JSON, deflated, in base 64
 *
 * @typedef {object} ReplayedGames
 * @property {string[]} games as the letters F, L and R
 * @property {{number: number, best: number, mean: number, attempt: number, mazes: number,
 *   leader: number, pandas: number[][]}[]} generations a panda is an index into `games` a maze
 */

/** @type {PageData} */
export const PAGE = JSON.parse(part("#data", HTMLScriptElement).text);

/** @type {(packed: string) => Promise<ReplayedGames>} */
export function unpackReplays(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

/** @param {string} name */
export const championLabel = (name) => (name === "run" ? "this run's champion" : name);
