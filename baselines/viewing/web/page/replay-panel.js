// Replay: all the pandas of a recorded generation, moving at once.

import { Board } from "./board.js";
import { drawChart } from "./chart.js";
import { part, say } from "./dom.js";
import { taskMaze } from "./picker.js";
import { playLetters } from "./rules.js";
import { Transport } from "./transport.js";

/** @param {import("./data.js").Replays} replays */
export function replayPanel({ mazeSeeds, generations, games }) {
  const board = new Board("#replay canvas");
  const slider = part("#generation", HTMLInputElement);
  const mazeChoice = part("#replay-maze", HTMLSelectElement);
  const curve = generations.map((each) => ({
    number: each.number,
    best: each.bestFitness,
    mean: each.meanFitness,
  }));
  const top = 2 * Math.ceil(Math.max(1, ...curve.map(({ best }) => best)) / 2);
  /** @type {import("./rules.js").Game[]} */
  let played = [];
  let leader = 0;

  /** @param {number} time */
  function show(time) {
    const inside = played.filter((game) => game.ending !== "out" || time < game.steps);
    board.draw(
      played[leader].poses,
      time,
      inside.map((game) => game.poses),
    );
    const out = `${played.length - inside.length} of ${played.length} out`;
    say(
      "#replay figcaption",
      `action ${Math.floor(time)} · ${out} · minimum ${board.maze.minActions}`,
    );
  }

  function loadGeneration() {
    const { number, best, bestFitness, pandas } = generations[slider.valueAsNumber];
    const picks = pandas.map((panda) => panda[mazeChoice.selectedIndex]);
    const distinct = new Map(
      [...new Set(picks)].map((pick) => [pick, playLetters(board.maze, games[pick])]),
    );
    played = picks.flatMap((pick) => distinct.get(pick) ?? []);
    leader = best;
    say("#generation-label", `Generation ${number} · best fitness ${bestFitness.toFixed(2)}`);
    drawChart(part("#replay svg", SVGElement), curve, top, number);
    transport.load(played.reduce((longest, game) => Math.max(longest, game.steps), 0));
  }

  function loadMaze() {
    board.setMaze(taskMaze(mazeSeeds[mazeChoice.selectedIndex]));
    loadGeneration();
  }

  const transport = new Transport("#replay .transport", show, () => {
    if (slider.value === slider.max) return false;
    slider.stepUp();
    loadGeneration();
    return true;
  });
  slider.max = String(generations.length - 1);
  slider.oninput = loadGeneration;
  mazeChoice.append(...mazeSeeds.map((seed) => new Option(String(seed))));
  mazeChoice.onchange = loadMaze;
  loadMaze();
}
