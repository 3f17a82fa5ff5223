// The fields that choose the maze.

import { query } from "../dom.js";
import { GENERATORS } from "../engine/generators.js";
import { ENDS, readPart, shortened } from "../link.js";
import { attempt, change, shownMaze, state } from "../state.js";

const DRAWN = "drawn";

export function pickerPanel() {
  const form = query("#picker", HTMLFormElement);
  const [seed, size, braid] = ["#seed", "#size", "#braid"].map((id) => query(id, HTMLInputElement));
  const [generator, ends] = ["#generator", "#ends"].map((id) => query(id, HTMLSelectElement));
  const drawnOption = new Option("my maze", DRAWN);
  generator.append(...Object.keys(GENERATORS).map((name) => new Option(name, name)));
  ends.append(...ENDS.map((name) => new Option(name, name)));

  function fitFields() {
    for (const field of [seed, size, braid])
      field.style.setProperty("--letters", `${field.value.length}`);
  }

  for (const field of [seed, size, generator, braid, ends]) {
    field.onchange = () => {
      const { id, value } = field;
      if (field === generator && value === DRAWN) return change({ isDrawn: true });
      attempt(`“${shortened(value)}” will not do`, () => change(readPart(id, value)));
    };
  }
  form.oninput = fitFields;
  form.onsubmit = (event) => {
    event.preventDefault();
    for (const field of [seed, size, braid]) field.blur(); // gives the keys back to the panda
  };
  query("#another", HTMLButtonElement).onclick = () =>
    change({ seed: Math.floor(Math.random() * 100_000), isDrawn: false });

  return () => {
    const { rows, cols } = shownMaze.layout;
    if (state.drawing) generator.append(drawnOption);
    else drawnOption.remove();
    const shown = state.isDrawn
      ? ["", rows === cols ? rows : `${rows}x${cols}`, DRAWN, "", ""]
      : [state.seed, state.size, state.generator, state.braid, state.ends];
    for (const [index, field] of [seed, size, generator, braid, ends].entries())
      field.value = `${shown[index]}`;
    braid.disabled = ends.disabled = state.isDrawn;
    fitFields();
  };
}
