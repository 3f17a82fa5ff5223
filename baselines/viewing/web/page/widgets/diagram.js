// A network as SVG, with its sensors, neurons and links lit by their values.

import { PAGE } from "../data.js";
import { addShape } from "../dom.js";
import { OUTPUT_KEYS } from "../neat/network.js";

const DIAGRAM = { sensors: 134, actions: 326, height: 270, radius: 11 };
const HIDDEN_A_COLUMN = 6;

/**
 * @param {Element} svg
 * @param {import("../neat/network.js").Network} network
 * @param {number} action the one that it has just chosen, or -1
 */
export function drawDiagram(svg, network, action) {
  const { values, neurons, inputs } = network;
  const places = values.map((_, slot) => placeOfSlot(slot, values.length, inputs));
  const strongest = Math.max(
    1e-9,
    ...neurons.flatMap(({ links }) => links.map(({ weight }) => Math.abs(weight))),
  );
  svg.replaceChildren();
  for (const { slot, links } of neurons) {
    for (const link of links.filter(({ weight }) => weight)) {
      const [[x, y], [toX, toY]] = [places[link.slot], places[slot]];
      const bend = toX > x ? `L${toX} ${toY}` : `Q${x - 30} ${(y + toY) / 2} ${toX} ${toY}`;
      addShape(svg, "path", {
        d: `M${x} ${y}${link.slot === slot ? "c-34-46 34-46 0 0" : bend}`,
        class: link.weight > 0 ? "link plus" : "link minus",
        "stroke-width": 0.8 + (3 * Math.abs(link.weight)) / strongest,
        opacity: 0.14 + 0.86 * glow(values[link.slot]),
      });
    }
  }
  places.forEach(([cx, cy], slot) => {
    const isChosen = action >= 0 && slot === inputs + action;
    const circle = { cx, cy, r: DIAGRAM.radius };
    addShape(svg, "circle", { ...circle, class: isChosen ? "neuron chosen" : "neuron" });
    addShape(svg, "circle", {
      ...circle,
      r: circle.r - 2,
      class: values[slot] > 0 ? "glow plus" : "glow minus",
      opacity: glow(values[slot]),
    });
    const label =
      slot < inputs ? { x: cx - 17, "text-anchor": "end" } : { x: cx + 17, "text-anchor": "start" };
    addShape(
      svg,
      "text",
      { ...label, y: cy + 4, "font-weight": isChosen ? 700 : 400 },
      slot < inputs ? PAGE.names.inputs[slot] : (PAGE.names.actions[slot - inputs] ?? ""),
    );
  });
}

/** @param {number} value */
const glow = (value) => Math.sqrt(Math.min(Math.abs(value), 1)) || 0;

/** @type {(slot: number, slots: number, inputs: number) => number[]} */
function placeOfSlot(slot, slots, inputs) {
  const { sensors, actions, height } = DIAGRAM;
  const outputs = OUTPUT_KEYS.length;
  if (slot < inputs) return [sensors, (height * (slot + 0.5)) / inputs];
  if (slot < inputs + outputs) return [actions, (height * (slot - inputs + 0.5)) / outputs];
  const [rank, hidden] = [slot - inputs - outputs, slots - inputs - outputs];
  const columns = Math.ceil(hidden / HIDDEN_A_COLUMN);
  const x = sensors + ((actions - sensors) * ((rank % columns) + 1)) / (columns + 1);
  return [x, (height * (rank + 1.4)) / (hidden + 1)];
}
