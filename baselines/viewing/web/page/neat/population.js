// A NEAT population on one maze: scoring, species and breeding.

import { playOut } from "../engine/rules.js";
import {
  anyOf,
  crossover,
  geneticDistance,
  Innovations,
  mutate,
  networkFile,
  randomGenome,
} from "./genome.js";
import { Network, sum } from "./network.js";

/** @import { Kind, Genome } from "./genome.js" */
/** @import { Maze } from "../engine/maze.js" */
/** @typedef {{genome: Genome, game: import("../engine/rules.js").Game}} Panda */

const POPULATION = 150;
const SPECIES_WANTED = 8;
const SURVIVING_SHARE = 0.25;

export class Population {
  /** @param {Maze} maze @param {Kind} kind */
  constructor(maze, kind) {
    this.maze = maze;
    this.kind = kind;
    this.innovations = new Innovations();
    this.threshold = 0.6;
    /** Each is sorted, the best first. @type {Panda[][]} */
    this.species = [];
    this.pandas = this.settle(
      Array.from({ length: POPULATION }, () => randomGenome(this.innovations, kind)),
    );
  }

  /** A species has children by its mean score, so that a large one cannot crowd out a new idea. */
  breed() {
    const lowest = this.pandas[this.pandas.length - 1].game.score();
    const merits = this.species.map(
      (members) => sum(members.map(({ game }) => game.score())) / members.length - lowest + 0.1,
    );
    const genomes = this.species.map((members) => members[0].genome);
    while (genomes.length < POPULATION) {
      const members = this.species[weightedIndex(merits)];
      const parents = members.slice(0, Math.max(2, Math.ceil(SURVIVING_SHARE * members.length)));
      const [fitter, other] = [anyOf(parents), anyOf(parents)].sort(byScore);
      const child = crossover(fitter.genome, other.genome);
      mutate(child, this.innovations, this.kind);
      genomes.push(child);
    }
    this.pandas = this.settle(genomes);
  }

  /** Play the genomes and put them into species. @param {Genome[]} genomes */
  settle(genomes) {
    const pandas = genomes.map((genome) => {
      const network = new Network(networkFile(genome, this.kind));
      return { genome, game: playOut(this.maze, network.policy) };
    });
    // Reversed, so that a child takes over from an equal parent and the search can drift.
    pandas.reverse().sort(byScore);
    this.species = [];
    for (const panda of pandas) {
      const home = this.species.find(
        ([head]) => geneticDistance(head.genome, panda.genome) < this.threshold,
      );
      if (home) home.push(panda);
      else this.species.push([panda]);
    }
    this.threshold *= 1.05 ** Math.sign(this.species.length - SPECIES_WANTED);
    return pandas;
  }
}

/** @type {(one: Panda, other: Panda) => number} */
const byScore = (one, other) => other.game.score() - one.game.score();

/** @param {number[]} weights */
function weightedIndex(weights) {
  let left = Math.random() * sum(weights);
  let index = 0;
  while (index < weights.length - 1 && left >= weights[index]) left -= weights[index++];
  return index;
}
