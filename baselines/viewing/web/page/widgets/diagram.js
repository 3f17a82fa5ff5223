// A network as SVG, with its sensors, nodes and connections lit by their values.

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
  const { values, nodes, inputs } = network;
  const places = values.map((_, index) => nodePosition(index, values.length, inputs));
  const strongest = Math.max(
    1e-9,
    ...nodes.flatMap(({ connections }) => connections.map(({ weight }) => Math.abs(weight))),
  );
  svg.replaceChildren();
  for (const { index, connections } of nodes) {
    for (const connection of connections.filter(({ weight }) => weight)) {
      const [[x, y], [toX, toY]] = [places[connection.index], places[index]];
      const bend = toX > x ? `L${toX} ${toY}` : `Q${x - 30} ${(y + toY) / 2} ${toX} ${toY}`;
      addShape(svg, "path", {
        d: `M${x} ${y}${connection.index === index ? "c-34-46 34-46 0 0" : bend}`,
        class: connection.weight > 0 ? "connection plus" : "connection minus",
        "stroke-width": 0.8 + (3 * Math.abs(connection.weight)) / strongest,
        opacity: 0.14 + 0.86 * glow(values[connection.index]),
      });
    }
  }
  places.forEach(([cx, cy], index) => {
    const isChosen = action >= 0 && index === inputs + action;
    const circle = { cx, cy, r: DIAGRAM.radius };
    addShape(svg, "circle", { ...circle, class: isChosen ? "node chosen" : "node" });
    addShape(svg, "circle", {
      ...circle,
      r: circle.r - 2,
      class: values[index] > 0 ? "glow plus" : "glow minus",
      opacity: glow(values[index]),
    });
    const label =
      index < inputs
        ? { x: cx - 17, "text-anchor": "end" }
        : { x: cx + 17, "text-anchor": "start" };
    addShape(
      svg,
      "text",
      { ...label, y: cy + 4, "font-weight": isChosen ? 700 : 400 },
      index < inputs ? PAGE.names.inputs[index] : (PAGE.names.actions[index - inputs] ?? ""),
    );
  });
}

/** @param {number} value */
const glow = (value) => Math.sqrt(Math.min(Math.abs(value), 1)) || 0;

/** @type {(index: number, count: number, inputs: number) => number[]} */
function nodePosition(index, count, inputs) {
  const { sensors, actions, height } = DIAGRAM;
  const outputs = OUTPUT_KEYS.length;
  if (index < inputs) return [sensors, (height * (index + 0.5)) / inputs];
  if (index < inputs + outputs) return [actions, (height * (index - inputs + 0.5)) / outputs];
  const [rank, hidden] = [index - inputs - outputs, count - inputs - outputs];
  const columns = Math.ceil(hidden / HIDDEN_A_COLUMN);
  const x = sensors + ((actions - sensors) * ((rank % columns) + 1)) / (columns + 1);
  return [x, (height * (rank + 1.4)) / (hidden + 1)];
}
