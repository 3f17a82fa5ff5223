// Champions: a network beside the wall follower, lighting up as it plays.

import { championLabel, PAGE } from "../data.js";
import { captionOf, part, say } from "../dom.js";
import { followWall, playOut } from "../engine/rules.js";
import { Network } from "../neat/network.js";
import { change, mazeKey, shownMaze, state } from "../state.js";
import { Board } from "../widgets/board.js";
import { drawDiagram } from "../widgets/diagram.js";
import { Transport } from "../widgets/transport.js";

export function championPanel() {
  const [ours, theirs] = [new Board("#champion-board canvas"), new Board("#follower-board canvas")];
  const choice = part("#which-champion", HTMLSelectElement);
  choice.append(
    ...Object.keys(PAGE.champions).map((name) => new Option(championLabel(name), name)),
  );
  choice.onchange = () => change({ champion: choice.value });
  /** @type {(time: number) => void} */
  let show = () => {};
  const transport = new Transport("#champion .transport", (time) => show(time));
  let raced = "";

  function race() {
    const network = new Network(PAGE.champions[state.champion]);
    /** What the network held, and chose, before each action. @type {{values: number[], action: number}[]} */
    const thoughts = [];
    const champion = playOut(shownMaze, (game) => {
      const action = network.policy(game);
      thoughts.push({ values: [...network.values], action });
      return action;
    });
    const follower = playOut(shownMaze, followWall);
    show = (time) => {
      const step = Math.floor(time);
      ours.draw(champion.poses, time, { showsCrumbs: network.seesCrumbs });
      theirs.draw(follower.poses, time);
      say("#champion-board figcaption", captionOf(champion, step));
      say("#follower-board figcaption", captionOf(follower, step));
      const { values, action } = thoughts[Math.min(step, thoughts.length - 1)];
      network.values = values;
      drawDiagram(part("#champion svg", SVGElement), network, action);
    };
    ours.setMaze(shownMaze);
    theirs.setMaze(shownMaze);
    choice.value = state.champion;
    say("#champion-kind", describeNetwork(network));
    transport.load(Math.max(champion.steps, follower.steps));
  }

  return () => {
    if (state.tab !== "champion" || raced === state.champion + mazeKey) return;
    raced = state.champion + mazeKey;
    race();
  };
}

/** @param {Network} network */
function describeNetwork({ recurrent, seesCrumbs }) {
  const memory = recurrent
    ? "It has memory: its neurons read each other's values of one action ago."
    : "It has no memory: only what it senses now decides.";
  const crumbs = " It drops crumbs, the brown dots, and so senses where it has walked.";
  return memory + (seesCrumbs ? crumbs : "");
}
