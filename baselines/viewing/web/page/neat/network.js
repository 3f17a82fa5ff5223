// Networks in neat-python's export format, run with its arithmetic, operation for operation.

/**
 * @typedef {object} NetworkFile
 * @property {string} network_type
 * @property {{input_keys: number[]}} topology
 * @property {{id: number, activation: {name: string}, aggregation: {name: string},
 *   bias: number, response: number}[]} nodes sources first, unless the network is recurrent
 * @property {{from: number, to: number, weight: number}[]} connections
 */

export const SENSOR_KEYS = [-1, -2, -3, -4, -5, -6, -7, -8];
export const CRUMB_KEYS = [...SENSOR_KEYS, -9, -10, -11];
export const OUTPUT_KEYS = [0, 1, 2];

/** @type {(z: number, bound: number) => number} */
const clamp = (z, bound) => (z < bound ? Math.max(z, -bound) : bound);
const [SELU_SCALE, SELU_ALPHA] = [1.0507009873554805, 1.6732632423543772];

/** @type {Record<string, (z: number) => number>} */
const ACTIVATIONS = {
  abs: Math.abs,
  clamped: (z) => clamp(z, 1),
  cube: (z) => z ** 3,
  elu: (z) => (z > 0 ? z : Math.exp(z) - 1),
  exp: (z) => Math.exp(clamp(z, 60)),
  gauss: (z) => Math.exp(-5 * clamp(z, 3.4) ** 2),
  hat: (z) => (Math.abs(z) < 1 ? 1 - Math.abs(z) : 0),
  identity: (z) => z,
  inv: (z) => (z === 0 ? 0 : 1 / z),
  lelu: (z) => (z > 0 ? z : 0.005 * z),
  log: (z) => Math.log(Math.max(z, 1e-7)),
  relu: (z) => Math.max(z, 0),
  selu: (z) => (z > 0 ? SELU_SCALE * z : SELU_SCALE * SELU_ALPHA * (Math.exp(z) - 1)),
  sigmoid: (z) => 1 / (1 + Math.exp(-clamp(5 * z, 60))),
  sin: (z) => Math.sin(clamp(5 * z, 60)),
  softplus: (z) => 0.2 * Math.log(1 + Math.exp(clamp(5 * z, 60))),
  square: (z) => z * z,
  tanh: (z) => Math.tanh(clamp(2.5 * z, 60)),
};

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);
/** @type {(beats: (a: number, b: number) => boolean) => (values: number[]) => number} */
const extreme = (beats) => (values) =>
  values.reduce((best, value) => (beats(value, best) ? value : best), values[0] ?? 0);

/** @type {Record<string, (values: number[]) => number>} */
const AGGREGATIONS = {
  max: extreme((a, b) => a > b),
  maxabs: extreme((a, b) => Math.abs(a) > Math.abs(b)),
  mean: (values) => sum(values) / (values.length || 1),
  median: (values) => {
    const [sorted, half] = [[...values].sort((a, b) => a - b), values.length >> 1];
    return values.length % 2 ? sorted[half] : ((sorted[half - 1] ?? 0) + (sorted[half] ?? 0)) / 2;
  },
  min: extreme((a, b) => a < b),
  product: (values) => values.reduce((total, value) => total * value, 1),
  sum,
};

export class Network {
  /** @param {NetworkFile} file */
  constructor(file) {
    const sources = file.connections.map((connection) => connection.from);
    const inputs = file.topology.input_keys;
    this.inputs = inputs.length;
    this.observesCrumbs = this.inputs === CRUMB_KEYS.length;
    /** The node of each value: the inputs, then the outputs, then the rest. */
    this.keys = [
      ...new Set([...inputs, ...OUTPUT_KEYS, ...file.nodes.map((node) => node.id), ...sources]),
    ];
    this.values = this.keys.map(() => 0);
    this.recurrent = file.network_type === "recurrent";
    this.nodes = file.nodes
      .filter((node) => node.id >= 0)
      .map(({ id, activation, aggregation, bias, response }) => ({
        index: this.keys.indexOf(id),
        activate: ACTIVATIONS[activation.name],
        aggregate: AGGREGATIONS[aggregation.name],
        bias,
        response,
        connections: file.connections
          .filter((connection) => connection.to === id)
          .map(({ from, weight }) => ({ index: this.keys.indexOf(from), weight })),
      }))
      .filter((node) => node.connections.length || !this.recurrent);
  }

  /** @type {import("../engine/rules.js").Policy} */
  policy = (episode) => this.act(this.observesCrumbs ? episode.crumbs() : episode.sensors());

  /** A forward pass. Returns the largest output's index, the first on a tie. @param {number[]} observation */
  act(observation) {
    const values = this.values;
    values.splice(0, observation.length, ...observation);
    const seen = this.recurrent ? [...values] : values; // nodes read the last step's values
    for (const { index, activate, aggregate, bias, response, connections } of this.nodes) {
      values[index] = activate(
        bias +
          response *
            aggregate(connections.map((connection) => seen[connection.index] * connection.weight)),
      );
    }
    const at = this.inputs;
    return OUTPUT_KEYS.reduce((best, key) => (values[at + key] > values[at + best] ? key : best));
  }
}
