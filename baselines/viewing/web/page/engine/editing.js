// What the drawing tools do to a layout. A point is [row, col], with corners at whole numbers.

import { EAST, HEADINGS, NORTH, SOUTH, WEST } from "./layout.js";

/** @import { Layout } from "./layout.js" */

const STRIDE = 0.7; // how far a pointer must leave a corner or a cell's middle, to be at the next

/** One press, drag and release of the tool `wall`, `dig`, `start` or `goal`. */
export class Stroke {
  /** @param {Layout} layout is changed in place @param {string} tool @param {number[]} point */
  constructor(layout, tool, point) {
    this.layout = layout;
    this.tool = tool;
    this.pressed = point;
    /** Thin walls are drawn from corner to corner, and all else from middle to middle. */
    this.followsLines = tool === "wall" && layout.thin;
    this.at = point.map((value) => (this.followsLines ? Math.round(value) : middleOf(value)));
    this.hasMoved = false;
    this.moveTo(point);
  }

  /** Returns whether anything may have changed. @param {number[]} point */
  moveTo(point) {
    if (this.tool === "start" || this.tool === "goal") return this.placeEnd(this.cellUnder(point));
    for (let hasPainted = false; ; hasPainted = true) {
      const [down, across] = point.map((value, axis) => value - this.at[axis]);
      if (Math.max(Math.abs(down), Math.abs(across)) <= STRIDE) return hasPainted;
      const step =
        Math.abs(down) > Math.abs(across) ? [Math.sign(down), 0] : [0, Math.sign(across)];
      const next = this.at.map((value, axis) => value + step[axis]);
      this.paint(this.at, next);
      [this.at, this.hasMoved] = [next, true];
    }
  }

  /** A tap with the wall tool builds or removes what is nearest, and one with `dig` removes it. */
  release() {
    const { layout, tool, pressed } = this;
    const cell = this.cellUnder(pressed);
    if (this.hasMoved || cell < 0 || !["wall", "dig"].includes(tool)) return;
    if (!layout.thin) return this.fill(cell, tool === "wall" && !layout.isSolid(cell));
    const [down, across] = pressed.map((value) => value % 1);
    const gaps = { [NORTH]: down, [EAST]: 1 - across, [SOUTH]: 1 - down, [WEST]: across };
    const [side] = [...HEADINGS].sort((one, other) => gaps[one] - gaps[other]);
    layout.setWall(cell, side, tool === "wall" && !layout.hasWall(cell, side));
  }

  /** @type {(from: number[], to: number[]) => void} */
  paint(from, to) {
    const builds = this.tool === "wall";
    if (!this.layout.thin) {
      for (const point of [from, to]) this.fill(this.cellUnder(point), builds);
      return;
    }
    // Either way, the wall's middle lies half way, on the north or west side of the cell under it.
    const middle = from.map((value, axis) => (value + to[axis]) / 2);
    this.layout.setWall(this.cellUnder(middle), Number.isInteger(middle[0]) ? NORTH : WEST, builds);
  }

  /** @type {(cell: number, isSolid: boolean) => void} */
  fill(cell, isSolid) {
    const { layout } = this;
    if (cell < 0 || cell === layout.start || layout.goals.includes(cell)) return;
    layout.setSolid(cell, isSolid);
  }

  /** @param {number} cell */
  placeEnd(cell) {
    const { layout } = this;
    if (cell < 0 || cell === layout.start || layout.isSolid(cell)) return false;
    if (this.tool === "goal") {
      layout.goals = [cell];
      layout.hasDoor = true; // if it is in the corner
    } else if (!layout.goals.includes(cell)) layout.start = cell;
    return true;
  }

  /** @param {number[]} point */
  cellUnder([row, col]) {
    return this.layout.cellAt(Math.floor(row), Math.floor(col));
  }
}

/** Build or remove every inner wall. @type {(layout: Layout, stand: boolean) => void} */
export function setAllWalls(layout, stand) {
  const ends = new Set([layout.start, ...layout.goals]);
  for (const cell of layout.cells.keys()) {
    if (layout.thin) for (const side of [EAST, SOUTH]) layout.setWall(cell, side, stand);
    else layout.setSolid(cell, stand && !ends.has(cell));
  }
}

/** @param {number} value */
const middleOf = (value) => Math.floor(value) + 0.5;
