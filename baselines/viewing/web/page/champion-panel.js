// Try the champion: a network beside the wall follower, lighting up as it plays.

import { Board } from "./board.js";
import { PAGE } from "./data.js";
import { drawDiagram } from "./diagram.js";
import { captionOf, part, say } from "./dom.js";
import { Network } from "./network.js";
import { followWall, Game, playOut } from "./rules.js";
import { Transport } from "./transport.js";

/** @import { Maze } from "./maze.js" */

/** @returns {(maze: Maze) => void} */
export function championPanel() {
  const [ours, theirs] = [new Board("#champion-board canvas"), new Board("#follower-board canvas")];
  const choice = part("#which-champion", HTMLSelectElement);
  choice.append(...Object.keys(PAGE.champions).map((label) => new Option(label)));
  let network = new Network(PAGE.champions[choice.value]);
  let [champion, follower] = [new Game(ours.maze), new Game(ours.maze)];
  /** What the network held, and chose, before each action. @type {{values: number[], action: number}[]} */
  let thoughts = [];

  const transport = new Transport("#champion .transport", (time) => {
    const step = Math.floor(time);
    ours.draw(champion.poses, time);
    theirs.draw(follower.poses, time);
    say("#champion-board figcaption", captionOf(champion, step));
    say("#follower-board figcaption", captionOf(follower, step));
    const { values, action } = thoughts[Math.min(step, thoughts.length - 1)];
    network.values = values;
    drawDiagram(part("#champion svg", SVGElement), network, action);
  });

  function race() {
    network = new Network(PAGE.champions[choice.value]);
    thoughts = [];
    champion = playOut(ours.maze, (sensors) => {
      const action = network.act(sensors);
      thoughts.push({ values: [...network.values], action });
      return action;
    });
    follower = playOut(ours.maze, followWall);
    transport.load(Math.max(champion.steps, follower.steps));
  }

  choice.onchange = race;
  return (maze) => {
    ours.setMaze(maze);
    theirs.setMaze(maze);
    race();
  };
}
