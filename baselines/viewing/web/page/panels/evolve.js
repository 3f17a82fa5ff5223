// Evolve: starts the worker, shows its generations, and offers the best network as a file.

import { PAGE } from "../data.js";
import { captionOf, offerFile, query, setCommand, setText } from "../dom.js";
import { rollout } from "../engine/rules.js";
import { CRUMB_KEYS, Network, SENSOR_KEYS } from "../neat/network.js";
import { mazeKey, shownMaze, shownRecipe, state } from "../state.js";
import { Board } from "../widgets/board.js";
import { drawChart } from "../widgets/chart.js";
import { drawDiagram } from "../widgets/diagram.js";
import { MAZE_FILE, offerMaze } from "./build.js";

/** @import { Report } from "../neat/worker.js" */
/**
 * @typedef {object} LiveRun
 * @property {Report} winner the best of all generations, which is both shown and downloaded
 * @property {Report} latest
 * @property {{number: number, best: number, mean: number, attempt: number}[]} curve
 */

export function evolvePanel() {
  const board = new Board("#evolve canvas");
  const [start, stop, download, withMaze] = ["#start", "#stop", "#download", "#download-maze"].map(
    (id) => query(id, HTMLButtonElement),
  );
  const [memory, crumbs] = ["#memory", "#crumbs"].map((id) => query(id, HTMLInputElement));
  const [chart, diagram] = [".chart", ".diagram"].map((kind) =>
    query(`#evolve ${kind}`, SVGElement),
  );
  const source = URL.createObjectURL(
    new Blob([query("#worker", HTMLScriptElement).text], { type: "text/javascript" }),
  );
  /** By maze, so that a winner outlasts a look at another. @type {Map<string, LiveRun>} */
  const runs = new Map();
  /** @type {Worker | undefined} */
  let worker;
  let [evolvingOn, onBoard, nextFrame] = ["", "", 0];

  function halt() {
    if (worker) worker.onmessage = null;
    worker?.terminate();
    worker = undefined;
  }

  function redraw() {
    if (evolvingOn !== mazeKey) halt();
    if (state.tab !== "evolve") return;
    if (onBoard !== mazeKey) board.setMaze(shownMaze);
    onBoard = mazeKey;
    const run = runs.get(mazeKey);
    // Stop is a button of its own, so that a click that comes too late starts nothing.
    start.disabled = memory.disabled = crumbs.disabled = Boolean(worker);
    stop.disabled = !worker;
    start.textContent = run && !worker ? "Evolve anew" : "Evolve";
    download.disabled = !run;
    withMaze.hidden = !state.isDrawn;
    setCommand("#evolve-command", `panda-maze compare ${winnerFile()} ${mazeFlags()}`);
    drawChart(chart, run?.curve ?? [], 2);
    if (run) return showRun(run);
    board.draw([shownMaze.firstPose], 0);
    diagram.replaceChildren();
    setText("#evolve figcaption", `minimum ${shownMaze.minActions}`);
    setText("#evolve-status", "The initial population is 150 random networks.");
    setText("#evolve-score", "No score yet.");
    setText("#evolve-figures", "its efficiency and fitness");
  }

  /** @param {LiveRun} run */
  function showRun({ winner, latest, curve }) {
    const network = new Network(winner.network);
    const episode = rollout(shownMaze, network.policy);
    const crowd = latest.poses.map((pose) => [pose]);
    board.draw(episode.poses, episode.steps, { crowd, showsCrumbs: network.observesCrumbs });
    network.values.fill(0.6); // nothing is playing, so all is lit evenly
    drawDiagram(diagram, network, -1);
    setText("#evolve figcaption", captionOf(episode));
    const restarts = latest.attempt > 1 ? ` · restart ${latest.attempt - 1}` : "";
    setText("#evolve-status", `Generation ${curve.length} · ${latest.species} species${restarts}`);
    const score = Math.min(winner.best, 1.999).toFixed(3);
    const verdict = `Best score ${score}: ${episode.ending === "solved" ? "solved" : "not solved yet"}.`;
    setText("#evolve-score", winner.best === 2 ? "A perfect score of 2!" : verdict);
    const figures = [episode.efficiency, episode.fitness].map((figure) => figure.toFixed(3));
    setText("#evolve-figures", `efficiency ${figures[0]} and fitness ${figures[1]}`);
  }

  /** @param {MessageEvent<Report>} message */
  function receive({ data: report }) {
    const run = runs.get(evolvingOn) ?? { winner: report, latest: report, curve: [] };
    runs.set(evolvingOn, run);
    const { best, mean, attempt } = report;
    run.curve.push({ number: run.curve.length + 1, best, mean, attempt });
    run.latest = report;
    if (best > run.winner.best) run.winner = report;
    if (best === 2) halt();
    cancelAnimationFrame(nextFrame);
    nextFrame = requestAnimationFrame(redraw);
  }

  start.onclick = () => {
    runs.delete(mazeKey);
    evolvingOn = mazeKey;
    worker = new Worker(source);
    worker.onmessage = receive;
    const config = { recurrent: memory.checked, inputs: crumbs.checked ? CRUMB_KEYS : SENSOR_KEYS };
    worker.postMessage({ layout: shownMaze.layout, config });
    redraw();
  };
  stop.onclick = () => {
    halt();
    redraw();
  };
  download.onclick = () => {
    const run = runs.get(mazeKey);
    if (run) offerFile(winnerFile(), championText(run.winner.network));
    redraw();
  };
  withMaze.onclick = offerMaze;
  return redraw;
}

const winnerFile = () => (state.isDrawn ? "panda.json" : `panda-${state.seed}.json`);

/** What makes `compare` play the maze that is shown. */
function mazeFlags() {
  if (state.isDrawn) return `--maze ${MAZE_FILE}`;
  const { seed, size, generator, braid, ends } = state;
  const flags = [
    `--seeds ${seed} --size ${size}`,
    generator !== "backtracker" && `--generator ${generator}`,
    braid && `--braid ${braid}`,
    ends !== "corners" && `--ends ${ends}`,
  ];
  return flags.filter(Boolean).join(" ");
}

/** @param {import("../neat/network.js").NetworkFile} network */
function championText(network) {
  const ours = {
    version: PAGE.championVersion,
    ...(new Network(network).observesCrumbs && { observation: "crumbs" }),
    trained_on: state.isDrawn ? [] : [{ task: shownRecipe(), seeds: `${state.seed}` }],
  };
  return JSON.stringify({ ...network, metadata: { panda_maze: ours } }, null, 1);
}
