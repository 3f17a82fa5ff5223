// Evolves off the page's thread. It is sent a maze once, and reports each generation.

import { Layout } from "../engine/layout.js";
import { Maze } from "../engine/maze.js";
import { networkFile } from "./genome.js";
import { sum } from "./network.js";
import { Population } from "./population.js";

/**
 * @typedef {object} Report
 * @property {number} best
 * @property {number} mean
 * @property {number} species
 * @property {number} attempt
 * @property {number[]} poses where each panda ended
 * @property {import("./network.js").NetworkFile} network of the best panda
 */

const PERFECT = 2;
const PATIENCE = 60; // generations without a better score, before starting afresh
const WATCHABLE_GENERATIONS = 40;
const WATCHABLE_PAUSE = 120; // ms; unpaused, most runs would be over before one could look

self.onmessage = async ({ data: { layout, kind } }) => {
  const maze = new Maze(Layout.copyOf(layout));
  let population = new Population(maze, kind);
  let [record, stuck, attempt] = [0, 0, 1];
  for (let generation = 1; ; generation++) {
    const [{ genome, game }] = population.pandas;
    const games = population.pandas.map((panda) => panda.game);
    /** @type {Report} */
    const report = {
      best: game.score(),
      mean: sum(games.map((each) => each.score())) / games.length,
      species: population.species.length,
      attempt,
      poses: games.map((each) => each.pose),
      network: networkFile(genome, kind),
    };
    self.postMessage(report);
    if (game.score() === PERFECT) return;
    stuck = game.score() > record ? 0 : stuck + 1;
    record = Math.max(record, game.score());
    if (stuck < PATIENCE) population.breed();
    else [population, record, stuck, attempt] = [new Population(maze, kind), 0, 0, attempt + 1];
    if (generation < WATCHABLE_GENERATIONS)
      await new Promise((wake) => setTimeout(wake, WATCHABLE_PAUSE));
  }
};
