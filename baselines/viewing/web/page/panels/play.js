// Play yourself, with keys or touch.

import { captionOf, part, say } from "../dom.js";
import { FORWARD, Game, LEFT, RIGHT } from "../engine/rules.js";
import { shownMaze, state } from "../state.js";
import { Board } from "../widgets/board.js";

const ACTION_OF_KEY = new Map(
  Object.entries({
    ArrowUp: FORWARD,
    ArrowLeft: LEFT,
    ArrowRight: RIGHT,
    w: FORWARD,
    a: LEFT,
    d: RIGHT,
  }),
);

export function playPanel() {
  const board = new Board("#play canvas");
  /** @type {Game} */
  let game;

  function show() {
    board.draw(game.poses, game.steps);
    say("#play figcaption", captionOf(game));
    const extra = game.steps - game.maze.minActions;
    const verdict = extra
      ? `Out, with ${extra} more than the minimum: an efficiency of ${game.efficiency.toFixed(3)}.`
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

  function begin() {
    // A person may look around for as long as they like.
    game = new Game(shownMaze, { maxSteps: Infinity, maxVisits: Infinity });
    board.setMaze(shownMaze, { showsBestPath: false });
    show();
  }

  for (const [name, action] of Object.entries({ forward: FORWARD, left: LEFT, right: RIGHT })) {
    part(`#go-${name}`, HTMLButtonElement).onclick = () => act(action);
  }
  part("#again", HTMLButtonElement).onclick = begin;
  addEventListener("keydown", (event) => {
    const [action, field] = [ACTION_OF_KEY.get(event.key), event.target];
    const isTyping = field instanceof HTMLInputElement && event.key !== "ArrowUp";
    const isShortcut = event.altKey || event.ctrlKey || event.metaKey;
    if (state.tab !== "play" || action === undefined || isTyping || isShortcut) return;
    event.preventDefault();
    // A field that was just used would otherwise take the key, or hold back what was typed.
    if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) field.blur();
    act(action);
  });
  return () => {
    if (state.tab === "play" && game?.maze !== shownMaze) begin();
  };
}
