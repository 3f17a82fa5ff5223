// NEAT genomes: random birth, mutation of weights and topology, crossover, and distance.

import { OUTPUT_KEYS, sum } from "./network.js";

/**
 * @typedef {{from: number, to: number, weight: number, enabled: boolean}} Gene
 * @typedef {object} Genome
 * @property {Map<number, number>} biases by node
 * @property {Map<number, Gene>} genes by innovation number
 *
 * @typedef {{inputs: number[], recurrent: boolean}} Kind what all genomes of a run share
 */

const CHANCE = { nudge: 0.3, replace: 0.04, addLink: 0.25, dropLink: 0.15, addNode: 0.06 };
const NUDGE = 0.25;

/** @type {<T>(items: T[]) => T} */
export const anyOf = (items) => items[Math.floor(Math.random() * items.length)];
const normal = () =>
  Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const freshWeight = () => 0.5 * normal();

/** Numbers the links and nodes, so that the same novelty in two genomes lines up in crossover. */
export class Innovations {
  /** @type {Map<string, number>} */
  known = new Map();

  /** @param {string} novelty */
  numberOf(novelty) {
    const number = this.known.get(novelty) ?? OUTPUT_KEYS.length + this.known.size;
    this.known.set(novelty, number);
    return number;
  }

  /** @type {(genome: Genome, from: number, to: number, weight: number) => void} */
  link(genome, from, to, weight) {
    genome.genes.set(this.numberOf(`${from}>${to}`), { from, to, weight, enabled: true });
  }
}

/** @type {(innovations: Innovations, kind: Kind) => Genome} */
export function randomGenome(innovations, { inputs }) {
  const genome = {
    biases: new Map(OUTPUT_KEYS.map((key) => [key, freshWeight()])),
    genes: new Map(),
  };
  for (const from of inputs) {
    for (const to of OUTPUT_KEYS) innovations.link(genome, from, to, freshWeight());
  }
  return genome;
}

/**
 * Matching genes come from either parent, and all others from the fitter.
 * @type {(fitter: Genome, other: Genome) => Genome}
 */
export function crossover(fitter, other) {
  /** @type {<T>(ours: T, theirs: T | undefined) => T} */
  const either = (ours, theirs) => (Math.random() < 0.5 ? ours : (theirs ?? ours));
  return {
    biases: new Map(
      [...fitter.biases].map(([key, bias]) => [key, either(bias, other.biases.get(key))]),
    ),
    genes: new Map(
      [...fitter.genes].map(([key, gene]) => [key, { ...either(gene, other.genes.get(key)) }]),
    ),
  };
}

/** @type {(genome: Genome, innovations: Innovations, kind: Kind) => void} */
export function mutate(genome, innovations, { inputs, recurrent }) {
  for (const gene of genome.genes.values()) gene.weight = varied(gene.weight);
  for (const [key, bias] of genome.biases) genome.biases.set(key, varied(bias));
  const [number, gene] = anyOf([...genome.genes]);
  const middle = Math.random() < CHANCE.addNode && innovations.numberOf(`split ${number}`);
  if (middle && !genome.biases.has(middle)) {
    gene.enabled = false;
    genome.biases.set(middle, 0);
    innovations.link(genome, gene.from, middle, 1);
    innovations.link(genome, middle, gene.to, gene.weight);
  } else if (Math.random() < CHANCE.dropLink) gene.enabled = false;
  if (Math.random() < CHANCE.addLink) {
    const nodes = [...genome.biases.keys()];
    const [from, to] = [anyOf([...inputs, ...nodes]), anyOf(nodes)];
    if (recurrent || !sourcesFirst(genome, [from]).includes(to))
      innovations.link(genome, from, to, freshWeight());
  }
}

/** @type {(one: Genome, other: Genome) => number} */
export function geneticDistance(one, other) {
  const gaps = [...one.genes].flatMap(([number, gene]) => {
    const twin = other.genes.get(number);
    return twin ? [Math.abs(gene.weight - twin.weight)] : [];
  });
  const unmatched = one.genes.size + other.genes.size - 2 * gaps.length;
  return (unmatched + sum(gaps)) / Math.max(one.genes.size, other.genes.size);
}

/** The genome's network in neat-python's export format. @param {Genome} genome @param {Kind} kind */
export function networkFile(genome, { inputs, recurrent }) {
  /** @type {(id: number, type: string, activation: string, aggregation: string) => any} */
  const node = (id, type, activation, aggregation) => ({
    id,
    type,
    activation: { name: activation, custom: false },
    aggregation: { name: aggregation, custom: false },
    bias: genome.biases.get(id) ?? 0,
    response: 1,
  });
  const neurons = sourcesFirst(genome, OUTPUT_KEYS).filter((id) => id >= 0);
  return {
    format_version: "1.0",
    network_type: recurrent ? "recurrent" : "feedforward",
    topology: {
      num_inputs: inputs.length,
      num_outputs: OUTPUT_KEYS.length,
      input_keys: inputs,
      output_keys: OUTPUT_KEYS,
    },
    nodes: [
      ...neurons.map((id) =>
        node(id, OUTPUT_KEYS.includes(id) ? "output" : "hidden", "clamped", "sum"),
      ),
      ...inputs.map((id) => node(id, "input", "identity", "none")),
    ],
    connections: [...genome.genes.values()].filter(
      (gene) => gene.enabled && neurons.includes(gene.to),
    ),
  };
}

/** @param {number} value */
function varied(value) {
  const draw = Math.random();
  if (draw < CHANCE.replace) return freshWeight();
  return draw < CHANCE.replace + CHANCE.nudge
    ? Math.max(-2, Math.min(2, value + NUDGE * normal()))
    : value;
}

/**
 * The targets and all that feeds them. Disabled genes count, as crossover may enable them again.
 * @type {(genome: Genome, targets: number[]) => number[]}
 */
function sourcesFirst(genome, targets) {
  const met = new Set();
  /** @type {(key: number) => number[]} */
  const visit = (key) => {
    if (met.has(key)) return [];
    met.add(key);
    const feeding = [...genome.genes.values()].filter((gene) => gene.to === key);
    return [...feeding.flatMap((gene) => visit(gene.from)), key];
  };
  return targets.flatMap(visit);
}
