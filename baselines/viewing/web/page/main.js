// Starts the panels, and shows the one that the URL's fragment names.

import { spritesLoaded } from "./board.js";
import { championPanel } from "./champion-panel.js";
import { PAGE, unpackReplays } from "./data.js";
import { part } from "./dom.js";
import { evolvePanel } from "./evolve-panel.js";
import { changeFragment, fragment, watchMaze } from "./picker.js";
import { playPanel } from "./play-panel.js";
import { replayPanel } from "./replay-panel.js";

const TABS = [...(PAGE.replays ? ["replay"] : []), "champion", "evolve", "play"];

function showTab() {
  const asksForMaze = fragment().has("seed") || fragment().has("size");
  const shown =
    TABS.find((tab) => tab === fragment().get("tab")) ?? (asksForMaze ? "champion" : TABS[0]);
  for (const tab of TABS) {
    const button = part(`#tab-${tab}`, HTMLButtonElement);
    button.hidden = false;
    button.ariaPressed = String(tab === shown);
    button.onclick = () => changeFragment({ tab });
    part(`#${tab}`, HTMLElement).hidden = tab !== shown;
  }
  part("#picker", HTMLElement).hidden = shown === "replay";
}

async function main() {
  await spritesLoaded;
  const panels = [championPanel(), evolvePanel(), playPanel()];
  watchMaze((maze) => {
    for (const show of panels) show(maze);
  });
  if (PAGE.replays) replayPanel(await unpackReplays(PAGE.replays));
  addEventListener("hashchange", showTab);
  showTab();
}

main();
