// The one state. The screen, the fields and the address all follow from it, at once.

import { showMessage } from "./dom.js";
import { carve } from "./engine/generators.js";
import { Maze } from "./engine/maze.js";
import { InputError, unpackMaze } from "./engine/maze-forms.js";
import { FIRST_STATE, readLink, sidesOf, writeLink } from "./link.js";

/** @import { State } from "./link.js" */

const ADDRESS_PAUSE = 350; // ms; browsers refuse to rewrite the address much more often
const NEEDS_SOLVABLE = ["champion", "evolve", "play"];

export let state = FIRST_STATE;
/** The maze that `state` names. It stays the same object until that changes. @type {Maze} */
export let shownMaze;
/** Tells that maze from any other. */
export let mazeKey = "";

let redrawPage = () => {};
let [lastWritten, pendingWrite] = [-Infinity, 0];

/** Follow the address from now on. @param {() => void} redraw */
export function followAddress(redraw) {
  redrawPage = redraw;
  const open = () => {
    clearTimeout(pendingWrite);
    const link = readLink(location.hash.slice(1), state);
    showMessage("");
    settle(link.state, link.faults);
    if (location.hash) replaceAddress(writeLink(state));
  };
  addEventListener("hashchange", open);
  open();
}

/**
 * @param {Partial<State>} changes
 * @param {boolean} isSlight whether Back should pass over it, as over one move of a slider
 */
export function change(changes, isSlight = false) {
  const before = writeLink(state);
  if (!("generation" in changes)) showMessage(""); // a replay that plays on leaves a message standing
  settle({ ...state, ...changes }, []);
  const link = writeLink(state);
  if (link === before) return;
  clearTimeout(pendingWrite);
  if (isSlight) {
    const wait = lastWritten + ADDRESS_PAUSE - performance.now();
    if (wait > 0) pendingWrite = setTimeout(() => replaceAddress(link), wait);
    else replaceAddress(link);
  } else {
    if (pendingWrite) replaceAddress(before);
    history.pushState(null, "", `#${link}`);
  }
}

/** Do something with what a user gave. If it is bad, say why and change nothing. @type {(lead: string, act: () => void) => void} */
export function attempt(lead, act) {
  try {
    act();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    showMessage(`${lead}: ${error.message}.`);
    redrawPage();
  }
}

/** @returns {import("./engine/generators.js").Recipe} */
export function shownRecipe() {
  const { size, generator, braid, ends } = state;
  return { size: sidesOf(size), generator, braid, ends };
}

/** @param {string} link */
function replaceAddress(link) {
  history.replaceState(null, "", `#${link}`);
  [lastWritten, pendingWrite] = [performance.now(), 0];
}

/** @type {(next: State, faults: string[]) => void} */
function settle(next, faults) {
  state = next;
  const key = state.isDrawn ? state.drawing : JSON.stringify([shownRecipe(), state.seed]);
  if (key !== mazeKey) {
    shownMaze = new Maze(state.isDrawn ? unpackMaze(key) : carve(shownRecipe(), state.seed));
    mazeKey = key;
  }
  if (!shownMaze.isSolvable && NEEDS_SOLVABLE.includes(state.tab)) {
    state = { ...state, tab: "build" };
    faults.push("This maze has no path to a goal. Open one, and the agents can try it.");
  }
  if (faults.length) showMessage(faults.join(" "));
  redrawPage();
}
