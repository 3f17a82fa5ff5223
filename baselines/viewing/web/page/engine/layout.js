// Walls and ends. Cells are numbered row by row, and bit h of a cell is a wall at heading h.

export const [NORTH, EAST, SOUTH, WEST] = [0, 1, 2, 3];
export const HEADINGS = [NORTH, EAST, SOUTH, WEST];
export const ROW_STEP = [-1, 0, 1, 0];
export const COL_STEP = [0, 1, 0, -1];
export const WALLS = 15;
const SOLID = 16;

export class Layout {
  /**
   * It begins with every wall standing, and the ends in the corners.
   * @param {number} rows
   * @param {number} cols
   * @param {boolean} thin whether walls lie between cells, rather than fill squares
   */
  constructor(rows, cols, thin = true) {
    this.rows = rows;
    this.cols = cols;
    this.thin = thin;
    this.cells = new Uint8Array(rows * cols).fill(thin ? WALLS : WALLS | SOLID);
    this.last = rows * cols - 1;
    this.start = 0;
    this.goals = [this.last];
  }

  /** @param {Layout} other a layout, or its fields as a worker receives them */
  static copyOf(other) {
    const { rows, cols, thin, cells, start, goals } = other;
    return Object.assign(new Layout(rows, cols, thin), { cells: cells.slice(), start, goals });
  }

  /** With a door, east of the last cell, the exit is through it. Otherwise it is onto a goal. */
  get hasDoor() {
    return !this.hasWall(this.last, EAST);
  }

  set hasDoor(isOpen) {
    this.setSide(this.last, EAST, !(isOpen && this.thin && `${this.goals}` === `${this.last}`));
  }

  /** @type {(cell: number, heading: number) => boolean} */
  hasWall(cell, heading) {
    return Boolean((this.cells[cell] >> heading) & 1);
  }

  /** @param {number} cell */
  isSolid(cell) {
    return this.cells[cell] >= SOLID;
  }

  /** @param {number} cell */
  position(cell) {
    return [Math.floor(cell / this.cols), cell % this.cols];
  }

  /** The cell, or -1 outside the maze. @type {(row: number, col: number) => number} */
  cellAt(row, col) {
    return row >= 0 && row < this.rows && col >= 0 && col < this.cols ? row * this.cols + col : -1;
  }

  /** The neighbour, or -1 outside the maze. @type {(cell: number, heading: number) => number} */
  beyond(cell, heading) {
    const row = Math.floor(cell / this.cols) + ROW_STEP[heading];
    return this.cellAt(row, (cell % this.cols) + COL_STEP[heading]);
  }

  /** The headings at which there is a neighbour. @param {number} cell */
  inward(cell) {
    return HEADINGS.filter((heading) => this.beyond(cell, heading) >= 0);
  }

  /** Build or remove an inner wall. @type {(cell: number, heading: number, stands: boolean) => void} */
  setWall(cell, heading, stands) {
    const other = this.beyond(cell, heading);
    if (cell < 0 || other < 0) return;
    this.setSide(cell, heading, stands);
    this.setSide(other, heading ^ 2, stands);
  }

  /** Fill or free a square of a block grid. @type {(cell: number, isSolid: boolean) => void} */
  setSolid(cell, isSolid) {
    this.cells[cell] = isSolid ? WALLS | SOLID : WALLS;
    for (const heading of this.inward(cell))
      this.setWall(cell, heading, isSolid || this.isSolid(this.beyond(cell, heading)));
  }

  /** @type {(cell: number, heading: number, stands: boolean) => void} */
  setSide(cell, heading, stands) {
    this.cells[cell] = (this.cells[cell] & ~(1 << heading)) | (Number(stands) << heading);
  }
}
