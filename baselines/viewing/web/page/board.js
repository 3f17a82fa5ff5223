// A maze with pandas in it, on a canvas.

import { PAGE } from "./data.js";
import { part } from "./dom.js";
import { carve } from "./maze.js";

/** @import { Maze } from "./maze.js" */

const BOARD_PIXELS = 1000;
const BOARD_MARGIN = 40;
const SPRITES = PAGE.sprites.map((src) => Object.assign(new Image(), { src }));
export const spritesLoaded = Promise.all(SPRITES.map((sprite) => sprite.decode()));

export class Board {
  /** @param {string} selector */
  constructor(selector) {
    this.canvas = part(selector, HTMLCanvasElement);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.backdrop = document.createElement("canvas");
    this.maze = carve(0, 2, 2);
    this.cell = 0;
  }

  /** @param {Maze} maze */
  setMaze(maze, showsBestPath = true) {
    const { canvas, pen, backdrop } = this;
    const { rows, cols, walls } = maze;
    this.maze = maze;
    this.cell = (BOARD_PIXELS - 2 * BOARD_MARGIN) / Math.max(rows, cols);
    canvas.width = backdrop.width = Math.round(cols * this.cell + 2 * BOARD_MARGIN);
    canvas.height = backdrop.height = Math.round(rows * this.cell + 2 * BOARD_MARGIN);
    pen.lineCap = pen.lineJoin = "round";
    if (showsBestPath)
      this.stroke(
        maze.bestPath.map((cell) => this.centre(cell)),
        0.42 * this.cell,
        "path",
      );
    const half = this.cell / 2;
    const corners = [
      [-half, -half],
      [half, -half],
      [half, half],
      [-half, half],
      [-half, -half],
    ];
    walls.forEach((bits, cell) => {
      const [x, y] = this.centre(cell);
      for (let side = 0; side < 4; side++) {
        const ends = corners.slice(side, side + 2).map(([dx, dy]) => [x + dx, y + dy]);
        if ((bits >> side) & 1) this.stroke(ends, Math.min(0.11 * this.cell, 14), "wall");
      }
    });
    const [exit, disc] = [this.centre(walls.length - 1), Math.max(0.56 * this.cell, 18)];
    this.stroke([this.centre(0), this.centre(0)], disc, "start");
    this.stroke([exit, exit], disc, "exit");
    this.stroke([exit, exit], disc / 2, "paper");
    for (const x of [exit[0] + half + 2, exit[0] + half + 17]) {
      this.stroke(
        [
          [x, exit[1] - 15],
          [x + 14, exit[1]],
          [x, exit[1] + 15],
        ],
        6,
        "exit",
      );
    }
    backdrop.getContext("2d")?.drawImage(canvas, 0, 0);
  }

  /**
   * @param {number[]} leader the poses of the panda that has a trail
   * @param {number} time in actions; between two of them a panda glides
   * @param {number[][]} crowd the poses of each of the others
   */
  draw(leader, time, crowd = []) {
    const { pen, canvas, cell } = this;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(this.backdrop, 0, 0);
    const walked = leader.slice(0, Math.floor(time) + 1).map((pose) => this.centre(pose >> 2));
    this.stroke([...walked, this.place(leader, time)], Math.max(0.12 * cell, 3), "trail");
    crowd.forEach((poses, rank) => {
      // A sunflower's spiral gives each panda a spot of its own in whatever cell it is.
      const reach = 0.3 * cell * Math.sqrt((rank + 0.5) / crowd.length);
      const shift = [reach * Math.cos(2.4 * rank), reach * Math.sin(2.4 * rank)];
      this.panda(poses, time, 4, Math.min(Math.max(0.48 * cell, 26), 90), shift);
    });
    this.panda(leader, time, 0, Math.min(Math.max(1.04 * cell, 54), 210), [0, 0]);
  }

  /** @type {(poses: number[], time: number, firstSprite: number, side: number, shift: number[]) => void} */
  panda(poses, time, firstSprite, side, [dx, dy]) {
    const [x, y] = this.place(poses, time);
    const heading = poses[Math.min(Math.round(time), poses.length - 1)] & 3;
    this.pen.drawImage(
      SPRITES[firstSprite + heading],
      x + dx - side / 2,
      y + dy - side / 2,
      side,
      side,
    );
  }

  /** @type {(poses: number[], time: number) => number[]} */
  place(poses, time) {
    const [from, to] = [0, 1].map((ahead) =>
      this.centre(poses[Math.min(Math.floor(time) + ahead, poses.length - 1)] >> 2),
    );
    return from.map((start, axis) => start + (time % 1) * (to[axis] - start));
  }

  /** @param {number} cell */
  centre(cell) {
    const { cols } = this.maze;
    return [cell % cols, Math.floor(cell / cols)].map(
      (index) => BOARD_MARGIN + (index + 0.5) * this.cell,
    );
  }

  /** @type {(points: number[][], width: number, colour: string) => void} */
  stroke(points, width, colour) {
    const { pen } = this;
    pen.beginPath();
    pen.moveTo(points[0][0] - 0.01, points[0][1]); // a line of no length would not be drawn
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.lineWidth = width;
    pen.strokeStyle = PAGE.colours[colour];
    pen.stroke();
  }
}
