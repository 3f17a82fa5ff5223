// Play yourself, with keys or touch.

import { Board } from "./board.js";
import { captionOf, part, say } from "./dom.js";
import { FORWARD, Game, LEFT, RIGHT } from "./rules.js";

/** @type {Record<string, number | undefined>} */
const ACTION_OF_KEY = {
  ArrowUp: FORWARD,
  ArrowLeft: LEFT,
  ArrowRight: RIGHT,
  w: FORWARD,
  a: LEFT,
  d: RIGHT,
};

/** @returns {(maze: import("./maze.js").Maze) => void} */
export function playPanel() {
  const board = new Board("#play canvas");
  let game = new Game(board.maze);

  function show() {
    board.draw(game.poses, game.steps);
    say("#play figcaption", captionOf(game));
    const extra = game.steps - game.maze.minActions;
    const verdict = extra
      ? `Out, with ${extra} more than the minimum.`
      : "Out in the minimum. Perfect!";
    say("#verdict", game.ending ? verdict : "");
  }

  /** @param {number} action */
  function act(action) {
    if (game.ending) return;
    game.step(action);
    if (game.ending) board.setMaze(game.maze);
    show();
  }

  /** @param {import("./maze.js").Maze} maze */
  function begin(maze) {
    game = new Game(maze, Infinity, Infinity); // a person may look around for as long as they like
    board.setMaze(maze, false);
    show();
  }

  for (const [name, action] of Object.entries({ forward: FORWARD, left: LEFT, right: RIGHT })) {
    part(`#go-${name}`, HTMLButtonElement).onclick = () => act(action);
  }
  part("#again", HTMLButtonElement).onclick = () => begin(game.maze);
  addEventListener("keydown", (event) => {
    const action = ACTION_OF_KEY[event.key];
    const isTyping =
      event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
    if (action === undefined || isTyping || isShortcut || !board.canvas.offsetParent) return;
    event.preventDefault();
    act(action);
  });
  return begin;
}
