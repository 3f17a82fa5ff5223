// Mazes as plain data. Cells are numbered row by row; bit h of a cell is a wall at heading h.

import { Twister } from "./twister.js";

export const EAST = 1;
export const ROW_STEP = [-1, 0, 1, 0];
export const COL_STEP = [0, 1, 0, -1];
export const HEADINGS = [0, 1, 2, 3];

/**
 * @typedef {object} Maze
 * @property {number} seed
 * @property {number} rows
 * @property {number} cols
 * @property {Uint8Array} walls
 * @property {Int32Array} distances from each cell to the exit cell
 * @property {number} minActions
 * @property {number[]} bestPath the cells of a way out in the fewest actions
 */

/** @type {(seed: number, rows: number, cols: number) => Maze} */
export function carve(seed, rows, cols) {
  const random = new Twister(seed);
  const walls = new Uint8Array(rows * cols).fill(15);
  for (const stack = [0]; stack.length; ) {
    const cell = stack[stack.length - 1];
    const unvisited = HEADINGS.filter((heading) => {
      const row = Math.floor(cell / cols) + ROW_STEP[heading];
      const col = (cell % cols) + COL_STEP[heading];
      return row >= 0 && row < rows && col >= 0 && col < cols && walls[row * cols + col] === 15;
    });
    if (unvisited.length) {
      const heading = random.choice(unvisited);
      const next = cellAhead(cell, heading, cols);
      walls[cell] ^= 1 << heading;
      walls[next] ^= 1 << (heading ^ 2);
      stack.push(next);
    } else stack.pop();
  }
  walls[walls.length - 1] ^= 1 << EAST;
  return measured(seed, cols, walls);
}

/** @type {(seed: number, cols: number, walls: Uint8Array) => Maze} */
export function measured(seed, cols, walls) {
  const last = walls.length - 1;
  /** @type {(cell: number, heading: number) => boolean} */
  const leadsOn = (cell, heading) =>
    !((walls[cell] >> heading) & 1) && (cell < last || heading !== EAST);
  const { costs: distances } = spreadFrom(last, walls.length, (cell) =>
    HEADINGS.filter((way) => leadsOn(cell, way)).map((way) => cellAhead(cell, way, cols)),
  );
  const { costs, parents } = spreadFrom(EAST, 4 * walls.length, (pose) => {
    const [cell, heading] = [pose >> 2, pose & 3];
    const turns = [4 * cell + ((heading + 1) & 3), 4 * cell + ((heading + 3) & 3)];
    return leadsOn(cell, heading)
      ? [4 * cellAhead(cell, heading, cols) + heading, ...turns]
      : turns;
  });
  const bestPath = [];
  for (let pose = 4 * last + EAST; pose >= 0; pose = parents[pose]) bestPath.push(pose >> 2);
  const minActions = costs[4 * last + EAST] + 1;
  return { seed, rows: walls.length / cols, cols, walls, distances, minActions, bestPath };
}

/** @type {(cell: number, heading: number, cols: number) => number} */
export function cellAhead(cell, heading, cols) {
  return cell + ROW_STEP[heading] * cols + COL_STEP[heading];
}

/**
 * Breadth-first search.
 * @param {number} source
 * @param {number} count
 * @param {(place: number) => number[]} neighbours
 */
function spreadFrom(source, count, neighbours) {
  const costs = new Int32Array(count).fill(-1);
  const parents = costs.slice();
  const queue = [source];
  costs[source] = 0;
  for (const place of queue) {
    for (const next of neighbours(place)) {
      if (costs[next] >= 0) continue;
      costs[next] = costs[place] + 1;
      parents[next] = place;
      queue.push(next);
    }
  }
  return { costs, parents };
}
