// Evolve live: starts the worker, shows its generations, and offers the winner as a file.

import { Board } from "./board.js";
import { drawChart } from "./chart.js";
import { PAGE } from "./data.js";
import { drawDiagram } from "./diagram.js";
import { captionOf, part, say } from "./dom.js";
import { EAST } from "./maze.js";
import { Network } from "./network.js";
import { taskOf } from "./picker.js";
import { playOut } from "./rules.js";

/** @import { Report } from "./worker.js" */

/** @returns {(maze: import("./maze.js").Maze) => void} */
export function evolvePanel() {
  const board = new Board("#evolve canvas");
  const [start, download] = [
    part("#start", HTMLButtonElement),
    part("#download", HTMLButtonElement),
  ];
  const [chart, diagram] = [
    part("#evolve .chart", SVGElement),
    part("#evolve .diagram", SVGElement),
  ];
  const source = URL.createObjectURL(
    new Blob([part("#worker", HTMLScriptElement).text], { type: "text/javascript" }),
  );
  /** @type {Worker | undefined} */
  let worker;
  /** @type {Report | undefined} */
  let winner;
  /** @type {{number: number, best: number, mean: number}[]} */
  let curve = [];
  let [task, nextFrame] = [{}, 0];

  function stop() {
    if (worker) worker.onmessage = null;
    worker?.terminate();
    worker = undefined;
    start.textContent = "Evolve";
  }

  function clear() {
    stop();
    cancelAnimationFrame(nextFrame);
    [winner, curve, download.disabled] = [undefined, [], true];
    board.draw([EAST], 0);
    drawChart(chart, curve, 2);
    diagram.replaceChildren();
    say("#evolve figcaption", `minimum ${board.maze.minActions}`);
    say("#evolve-status", "150 random networks are waiting.");
  }

  /** @param {Report} report */
  function show(report) {
    const network = new Network(report.network);
    const game = playOut(board.maze, (sensors) => network.act(sensors));
    board.draw(
      game.poses,
      game.steps,
      report.poses.map((pose) => [pose]),
    );
    drawChart(chart, curve, 2);
    network.values.fill(0.6); // nothing is playing, so all is lit evenly
    drawDiagram(diagram, network, -1);
    say("#evolve figcaption", captionOf(game));
    const attempt = report.attempt > 1 ? ` · fresh start ${report.attempt - 1}` : "";
    const state =
      report.best === 2
        ? "a perfect score of 2"
        : `best score ${Math.min(report.best, 1.999).toFixed(3)}`;
    say(
      "#evolve-status",
      `Generation ${curve.length} · ${report.species} species${attempt} · ${state}`,
    );
  }

  /** @param {MessageEvent<Report>} message */
  function receive({ data: report }) {
    curve.push({ number: curve.length + 1, best: report.best, mean: report.mean });
    if (!winner || report.best > winner.best) winner = report;
    download.disabled = false;
    if (report.best === 2) stop();
    cancelAnimationFrame(nextFrame);
    nextFrame = requestAnimationFrame(() => show(report));
  }

  start.onclick = () => {
    if (worker) return stop();
    clear();
    worker = new Worker(source);
    worker.onmessage = receive;
    worker.postMessage({ maze: board.maze, recurrent: part("#memory", HTMLInputElement).checked });
    start.textContent = "Stop";
  };

  download.onclick = () => {
    const ours = {
      version: PAGE.championVersion,
      trained_on: [{ task, seeds: String(board.maze.seed) }],
    };
    const text = JSON.stringify({ ...winner?.network, metadata: { panda_maze: ours } }, null, 1);
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    Object.assign(document.createElement("a"), {
      href,
      download: `panda-${board.maze.seed}.json`,
    }).click();
  };

  return (maze) => {
    task = taskOf(maze);
    board.setMaze(maze);
    clear();
  };
}
