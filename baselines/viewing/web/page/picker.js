// Which maze is shown. It lives in the URL's fragment, as in #seed=7&size=8x12.

import { PAGE } from "./data.js";
import { part, say } from "./dom.js";
import { carve, measured } from "./maze.js";

/** @import { Maze } from "./maze.js" */

const LARGEST_SIDE = 100;
const CARVED = "backtracker";
const [TASK_ROWS, TASK_COLS] = PAGE.task.size;
const TASK_SIZE = TASK_ROWS === TASK_COLS ? `${TASK_ROWS}` : `${TASK_ROWS}x${TASK_COLS}`;
const TASK_KIND = PAGE.task.generator + (PAGE.task.braid ? "-braided" : "");
const DEFAULTS = { seed: "1", size: TASK_SIZE, kind: TASK_KIND };

/** A maze of the run's own task. @type {(seed: number) => Maze} */
export function taskMaze(seed) {
  if (!PAGE.embedded) return carve(seed, TASK_ROWS, TASK_COLS);
  return measured(
    seed,
    TASK_COLS,
    Uint8Array.from(PAGE.embedded[seed], (digit) => Number.parseInt(digit, 16)),
  );
}

/** @type {(maze: Maze) => object} */
export function taskOf({ rows, cols }) {
  return { ...(chosen().kind === CARVED ? {} : PAGE.task), size: [rows, cols] };
}

export const fragment = () => new URLSearchParams(location.hash.slice(1));

/** @param {Record<string, string>} changes */
export function changeFragment(changes) {
  location.hash = String(new URLSearchParams({ ...Object.fromEntries(fragment()), ...changes }));
}

/** Call `show` now and whenever another maze is chosen. @param {(maze: Maze) => void} show */
export function watchMaze(show) {
  const form = part("#picker", HTMLFormElement);
  const [seed, size] = [part("#seed", HTMLInputElement), part("#size", HTMLInputElement)];
  const kind = part("#kind", HTMLSelectElement);
  kind.append(...[...new Set([TASK_KIND, CARVED])].map((name) => new Option(name)));
  part("#kind-label", HTMLElement).hidden = !PAGE.embedded;
  const submit = () =>
    changeFragment({
      seed: seed.value,
      size: size.value,
      ...(PAGE.embedded && { kind: kind.value }),
    });
  form.onchange = submit;
  form.onsubmit = (event) => {
    event.preventDefault();
    for (const field of [seed, size]) field.blur(); // gives the arrow keys back to the panda
    submit();
  };
  part("#another", HTMLButtonElement).onclick = () => {
    const seeds = kind.value === CARVED ? null : Object.keys(PAGE.embedded ?? {});
    const draw = Math.floor(Math.random() * (seeds?.length ?? 100_000));
    seed.value = String(seeds?.[draw] ?? draw);
    submit();
  };
  let shown = "";
  const update = () => {
    const choice = chosen();
    if (shown === JSON.stringify(choice)) return;
    [seed.value, size.value, kind.value] = [choice.seed, choice.size, choice.kind];
    const maze = mazeOrComplaint(choice);
    say("#complaint", typeof maze === "string" ? maze : "");
    if (typeof maze !== "string") show(maze);
    else if (!shown) show(taskMaze(1));
    shown = JSON.stringify(choice);
  };
  addEventListener("hashchange", update);
  update();
}

function chosen() {
  const { seed, size, kind } = { ...DEFAULTS, ...Object.fromEntries(fragment()) };
  return { seed: seed.trim(), size: size.trim(), kind: kind === CARVED ? kind : TASK_KIND };
}

/** @type {(choice: typeof DEFAULTS) => Maze | string} */
function mazeOrComplaint(choice) {
  const seed = Number(choice.seed);
  if (!/^\d+$/.test(choice.seed) || !Number.isSafeInteger(seed)) {
    return `The seed must be a whole number from 0 to ${Number.MAX_SAFE_INTEGER}.`;
  }
  const sides = /^(\d+)(?:\s*[x×*,]\s*(\d+))?$/i.exec(choice.size);
  const [rows, cols] = [Number(sides?.[1]), Number(sides?.[2] ?? sides?.[1])];
  const isTaskSize = rows === TASK_ROWS && cols === TASK_COLS;
  if (!isTaskSize && ![rows, cols].every((side) => side >= 2 && side <= LARGEST_SIDE)) {
    return `The size must be from 2 to ${LARGEST_SIDE}, like 10 or 8x12.`;
  }
  if (choice.kind === CARVED) return carve(seed, rows, cols);
  if (isTaskSize && PAGE.embedded?.[seed]) return taskMaze(seed);
  const count = Object.keys(PAGE.embedded ?? {})
    .filter((key, index) => Number(key) <= index + 1)
    .at(-1);
  return `This page holds the ${TASK_KIND} mazes 1 to ${count}, of size ${TASK_SIZE}. Choose ${CARVED} for any other.`;
}
