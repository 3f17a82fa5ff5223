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
 * @property {number[]} poses where each episode ended
 * @property {import("./network.js").NetworkFile} network of the best genome
 */

const PERFECT = 2;
const PATIENCE = 60; // generations without a better score, before a restart
const WATCHABLE_GENERATIONS = 40;
const WATCHABLE_PAUSE = 120; // ms; unpaused, most runs would be over before one could look

self.onmessage = async ({ data: { layout, config } }) => {
  const maze = new Maze(Layout.copyOf(layout));
  let population = new Population(maze, config);
  let [record, stagnation, attempt] = [0, 0, 1];
  for (let generation = 1; ; generation++) {
    const [{ genome, episode }] = population.individuals;
    const episodes = population.individuals.map((individual) => individual.episode);
    /** @type {Report} */
    const report = {
      best: episode.score(),
      mean: sum(episodes.map((each) => each.score())) / episodes.length,
      species: population.species.length,
      attempt,
      poses: episodes.map((each) => each.pose),
      network: networkFile(genome, config),
    };
    self.postMessage(report);
    if (episode.score() === PERFECT) return;
    stagnation = episode.score() > record ? 0 : stagnation + 1;
    record = Math.max(record, episode.score());
    if (stagnation < PATIENCE) population.reproduce();
    else
      [population, record, stagnation, attempt] = [new Population(maze, config), 0, 0, attempt + 1];
    if (generation < WATCHABLE_GENERATIONS)
      await new Promise((wake) => setTimeout(wake, WATCHABLE_PAUSE));
  }
};
