// NEAT genomes: initialisation, mutation of weights and topology, crossover, and distance.

import { OUTPUT_KEYS, sum } from "./network.js";

/**
 * @typedef {{from: number, to: number, weight: number, enabled: boolean}} Gene
 * @typedef {object} Genome
 * @property {Map<number, number>} biases by node
 * @property {Map<number, Gene>} genes by innovation number
 *
 * @typedef {{inputs: number[], recurrent: boolean}} GenomeConfig what all genomes of a run share
 */

const RATES = { perturb: 0.3, replace: 0.04, addConnection: 0.25, disable: 0.15, addNode: 0.06 };
const MUTATE_POWER = 0.25;

/** @type {<T>(items: T[]) => T} */
export const randomChoice = (items) => items[Math.floor(Math.random() * items.length)];
const normal = () =>
  Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const randomWeight = () => 0.5 * normal();

/** Innovation numbers, by which the same mutation in two genomes lines up in crossover. */
export class Innovations {
  /** @type {Map<string, number>} */
  known = new Map();

  /** @param {string} mutation */
  numberOf(mutation) {
    const number = this.known.get(mutation) ?? OUTPUT_KEYS.length + this.known.size;
    this.known.set(mutation, number);
    return number;
  }

  /** @type {(genome: Genome, from: number, to: number, weight: number) => void} */
  connect(genome, from, to, weight) {
    genome.genes.set(this.numberOf(`${from}>${to}`), { from, to, weight, enabled: true });
  }
}

/** @type {(innovations: Innovations, config: GenomeConfig) => Genome} */
export function randomGenome(innovations, { inputs }) {
  const genome = {
    biases: new Map(OUTPUT_KEYS.map((key) => [key, randomWeight()])),
    genes: new Map(),
  };
  for (const from of inputs) {
    for (const to of OUTPUT_KEYS) innovations.connect(genome, from, to, randomWeight());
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

/** @type {(genome: Genome, innovations: Innovations, config: GenomeConfig) => void} */
export function mutate(genome, innovations, { inputs, recurrent }) {
  for (const gene of genome.genes.values()) gene.weight = mutatedValue(gene.weight);
  for (const [key, bias] of genome.biases) genome.biases.set(key, mutatedValue(bias));
  const [number, gene] = randomChoice([...genome.genes]);
  const middle = Math.random() < RATES.addNode && innovations.numberOf(`split ${number}`);
  if (middle && !genome.biases.has(middle)) {
    gene.enabled = false;
    genome.biases.set(middle, 0);
    innovations.connect(genome, gene.from, middle, 1);
    innovations.connect(genome, middle, gene.to, gene.weight);
  } else if (Math.random() < RATES.disable) gene.enabled = false;
  if (Math.random() < RATES.addConnection) {
    const nodes = [...genome.biases.keys()];
    const [from, to] = [randomChoice([...inputs, ...nodes]), randomChoice(nodes)];
    if (recurrent || !ancestors(genome, [from]).includes(to))
      innovations.connect(genome, from, to, randomWeight());
  }
}

/** @type {(one: Genome, other: Genome) => number} */
export function geneticDistance(one, other) {
  const differences = [...one.genes].flatMap(([number, gene]) => {
    const match = other.genes.get(number);
    return match ? [Math.abs(gene.weight - match.weight)] : [];
  });
  const unmatched = one.genes.size + other.genes.size - 2 * differences.length;
  return (unmatched + sum(differences)) / Math.max(one.genes.size, other.genes.size);
}

/** The genome's network in neat-python's export format. @param {Genome} genome @param {GenomeConfig} config */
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
  const nodeIds = ancestors(genome, OUTPUT_KEYS).filter((id) => id >= 0);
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
      ...nodeIds.map((id) =>
        node(id, OUTPUT_KEYS.includes(id) ? "output" : "hidden", "clamped", "sum"),
      ),
      ...inputs.map((id) => node(id, "input", "identity", "none")),
    ],
    connections: [...genome.genes.values()].filter(
      (gene) => gene.enabled && nodeIds.includes(gene.to),
    ),
  };
}

/** @param {number} value */
function mutatedValue(value) {
  const draw = Math.random();
  if (draw < RATES.replace) return randomWeight();
  return draw < RATES.replace + RATES.perturb
    ? Math.max(-2, Math.min(2, value + MUTATE_POWER * normal()))
    : value;
}

/**
 * The targets and all that feeds them, in topological order.
 * Disabled genes count, as crossover may enable them again.
 * @type {(genome: Genome, targets: number[]) => number[]}
 */
function ancestors(genome, targets) {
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
