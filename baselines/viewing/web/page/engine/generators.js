// The generators of mazes/generation, draw for draw, so that a seed gives the same maze here.

import { EAST, Layout, NORTH, SOUTH, WALLS, WEST } from "./layout.js";
import { SplitMix } from "./splitmix.js";
import { MersenneTwister } from "./twister.js";

/** @typedef {{size: number[], generator: string, braid: number, ends: string}} Recipe */
/** @typedef {(maze: Layout, random: SplitMix, seed: number) => void} Generator */

/** @type {Record<string, Generator>} */
export const GENERATORS = {
  backtracker: carveBacktracker,
  "binary-tree": carveBinaryTree,
  kruskal: carveKruskal,
  prim: carvePrim,
  wilson: carveWilson,
};

/** @type {(recipe: Recipe, seed: number) => Layout} */
export function carve({ size: [rows, cols], generator, braid, ends }, seed) {
  const [maze, random] = [new Layout(rows, cols), new SplitMix(seed, 0)];
  GENERATORS[generator](maze, random, seed);
  if (braid) openDeadEnds(maze, random, braid);
  if (ends === "random") {
    const places = new SplitMix(seed, 1);
    maze.start = places.below(rows * cols);
    const goal = places.below(rows * cols - 1);
    maze.goals = [goal + Number(goal >= maze.start)];
  } else maze.hasDoor = true;
  return maze;
}

/** @type {Generator} */
function carveBacktracker(maze, _, seed) {
  const random = new MersenneTwister(seed);
  for (const stack = [0]; stack.length; ) {
    const cell = stack[stack.length - 1];
    const ways = maze.inward(cell).filter((way) => maze.cells[maze.beyond(cell, way)] === WALLS);
    if (ways.length) {
      const heading = random.choice(ways);
      maze.setWall(cell, heading, false);
      stack.push(maze.beyond(cell, heading));
    } else stack.pop();
  }
}

/** @type {Generator} */
function carveBinaryTree(maze, random) {
  for (let cell = 1; cell <= maze.last; cell++) {
    const ways = maze.inward(cell).filter((way) => way === NORTH || way === WEST);
    maze.setWall(cell, random.choice(ways), false);
  }
}

/** @type {Generator} */
function carveKruskal(maze, random) {
  const parents = [...maze.cells.keys()];
  /** @param {number} cell */
  function root(cell) {
    for (; parents[cell] !== cell; cell = parents[cell]) parents[cell] = parents[parents[cell]];
    return cell;
  }
  const walls = parents.flatMap((cell) =>
    [EAST, SOUTH].filter((way) => maze.beyond(cell, way) >= 0).map((way) => 4 * cell + way),
  );
  for (const wall of random.shuffled(walls)) {
    const [cell, heading] = [wall >> 2, wall & 3];
    const [here, there] = [root(cell), root(maze.beyond(cell, heading))];
    if (here === there) continue;
    parents[Math.max(here, there)] = Math.min(here, there);
    maze.setWall(cell, heading, false);
  }
}

/** @type {Generator} */
function carvePrim(maze, random) {
  const [outside, waiting, inside] = [0, 1, 2];
  const status = new Uint8Array(maze.cells.length);
  for (const frontier = [random.below(status.length)]; frontier.length; ) {
    const index = random.below(frontier.length);
    const cell = frontier[index];
    frontier[index] = frontier[frontier.length - 1];
    frontier.pop();
    status[cell] = inside;
    const joins = [];
    for (const heading of maze.inward(cell)) {
      const neighbour = maze.beyond(cell, heading);
      if (status[neighbour] === inside) joins.push(heading);
      if (status[neighbour] !== outside) continue;
      status[neighbour] = waiting;
      frontier.push(neighbour);
    }
    if (joins.length) maze.setWall(cell, random.choice(joins), false);
  }
}

/** @type {Generator} */
function carveWilson(maze, random) {
  const [lastExit, inTree] = [new Int8Array(maze.cells.length), -1];
  lastExit[maze.cellAt(maze.rows >> 1, maze.cols >> 1)] = inTree;
  for (let first = 0; first <= maze.last; first++) {
    for (let cell = first; lastExit[cell] !== inTree; ) {
      const heading = random.below(4);
      const next = maze.beyond(cell, heading);
      if (next < 0) continue;
      lastExit[cell] = heading; // overwriting an earlier exit erases the loop
      cell = next;
    }
    for (let cell = first; lastExit[cell] !== inTree; ) {
      const heading = lastExit[cell];
      lastExit[cell] = inTree;
      maze.setWall(cell, heading, false);
      cell = maze.beyond(cell, heading);
    }
  }
}

/** @type {(maze: Layout, random: SplitMix, fraction: number) => void} */
function openDeadEnds(maze, random, fraction) {
  /** @param {number} cell */
  const isDeadEnd = (cell) => [1, 2, 4, 8].includes(maze.cells[cell] ^ WALLS);
  const deadEnds = random.shuffled([...maze.cells.keys()].filter(isDeadEnd));
  let toOpen = Math.floor(fraction * deadEnds.length + 0.5);
  for (const cell of deadEnds) {
    if (toOpen <= 0 || !isDeadEnd(cell)) continue;
    const heading = random.choice(maze.inward(cell).filter((way) => maze.hasWall(cell, way)));
    toOpen -= 1 + Number(isDeadEnd(maze.beyond(cell, heading)));
    maze.setWall(cell, heading, false);
  }
}
