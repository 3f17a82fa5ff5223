// The rules of PandaMaze-v0. The tests hold this copy to the same vectors as the Python one.

import { COL_STEP, cellAhead, EAST, ROW_STEP } from "./maze.js";

/** @import { Maze } from "./maze.js" */
/** @typedef {(sensors: number[]) => number} Policy */

export const FORWARD = 0;
export const LEFT = 1;
export const RIGHT = 2;

export class Game {
  /** @param {Maze} maze */
  constructor(maze, maxSteps = 4 * maze.walls.length, maxVisits = 4) {
    this.maze = maze;
    this.maxSteps = maxSteps;
    this.maxVisits = maxVisits;
    /** Each is 4 × cell + heading; the first is the start. */
    this.poses = [EAST];
    this.lastAction = -1;
    this.nearest = maze.distances[0];
    /** @type {Map<number, number>} */
    this.visits = new Map();
    /** @type {"" | "out" | "looped" | "out of time"} */
    this.ending = "";
  }

  get steps() {
    return this.poses.length - 1;
  }

  get fitness() {
    if (this.ending === "out") return 2 - this.steps / this.maxSteps;
    return 0.99 * (1 - this.nearest / this.maze.distances[0]);
  }

  /** 2 means perfect. */
  get score() {
    return this.ending === "out" ? 1 + this.maze.minActions / this.steps : this.fitness;
  }

  sensors() {
    const { rows, cols, walls } = this.maze;
    const [cell, heading] = [this.poses[this.steps] >> 2, this.poses[this.steps] & 3];
    const [south, east] = [rows - 1 - Math.floor(cell / cols), cols - 1 - (cell % cols)];
    /** @param {number} way */
    const toward = (way) =>
      Math.fround(((south * ROW_STEP[way] + east * COL_STEP[way]) | 0) / Math.max(rows, cols));
    return [
      ...[0, 3, 1].map((turn) => (walls[cell] >> ((heading + turn) & 3)) & 1),
      ...[FORWARD, LEFT, RIGHT].map((action) => Number(action === this.lastAction)),
      toward(heading),
      toward((heading + 1) & 3),
    ];
  }

  /** @param {number} action */
  step(action) {
    const { cols, walls, distances } = this.maze;
    let [cell, heading] = [this.poses[this.steps] >> 2, this.poses[this.steps] & 3];
    const passes = action === FORWARD && !((walls[cell] >> heading) & 1);
    const isOut = passes && heading === EAST && cell === walls.length - 1;
    if (passes && !isOut) cell = cellAhead(cell, heading, cols);
    heading = (heading + [0, 3, 1][action]) & 3;
    const pose = 4 * cell + heading;
    const visits = (this.visits.get(pose) ?? 0) + 1;
    this.visits.set(pose, visits);
    this.poses.push(pose);
    this.lastAction = action;
    this.nearest = Math.min(this.nearest, distances[cell]);
    if (isOut) this.ending = "out";
    else if (visits > this.maxVisits) this.ending = "looped";
    else if (this.steps >= this.maxSteps) this.ending = "out of time";
  }
}

/** @type {(maze: Maze, policy: Policy) => Game} */
export function playOut(maze, policy) {
  const game = new Game(maze);
  while (!game.ending) game.step(policy(game.sensors()));
  return game;
}

/** @type {(maze: Maze, letters: string) => Game} */
export function playLetters(maze, letters) {
  const game = new Game(maze);
  for (const letter of letters) game.step("FLR".indexOf(letter));
  return game;
}

/** @type {Policy} */
export function followWall([ahead, left, , , turnedLeft]) {
  if (!left && !turnedLeft) return LEFT;
  return ahead ? RIGHT : FORWARD;
}
