// Starts the panels, and shows the one that the state names.

import { PAGE, unpackReplays } from "./data.js";
import { query, showMessage } from "./dom.js";
import { TABS } from "./link.js";
import { buildPanel } from "./panels/build.js";
import { championPanel } from "./panels/champion.js";
import { evolvePanel } from "./panels/evolve.js";
import { pickerPanel } from "./panels/picker.js";
import { playPanel } from "./panels/play.js";
import { replayPanel } from "./panels/replay.js";
import { change, followAddress, state } from "./state.js";
import { spritesLoaded } from "./widgets/board.js";

function showTab() {
  for (const tab of TABS) {
    const button = query(`#tab-${tab}`, HTMLButtonElement);
    button.hidden = false;
    button.ariaPressed = String(tab === state.tab);
    button.onclick = () => change({ tab });
    query(`#${tab}`, HTMLElement).hidden = tab !== state.tab;
  }
  query("#picker", HTMLElement).hidden = state.tab === "replay";
}

async function main() {
  await spritesLoaded;
  // Each panel is a function that brings it in line with the state.
  const panels = [
    showTab,
    pickerPanel(),
    championPanel(),
    buildPanel(),
    evolvePanel(),
    playPanel(),
  ];
  const { replays } = PAGE;
  if (replays) panels.push(replayPanel(replays, await unpackReplays(replays.packed)));
  query("#notice", HTMLElement).onclick = () => showMessage("");
  followAddress(() => {
    for (const redraw of panels) redraw();
  });
}

main();
