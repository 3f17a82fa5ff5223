// Typed access to the document.

/** @type {<T extends Element>(selector: string, kind: new () => T, root?: ParentNode) => T} */
export function part(selector, kind, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof kind)) throw new Error(`the page has no ${selector}`);
  return found;
}

/** @type {(selector: string, text: string) => void} */
export function say(selector, text) {
  part(selector, HTMLElement).textContent = text;
}

/** @type {(parent: Element, tag: string, attributes: Record<string, string | number>, text?: string) => Element} */
export function addShape(parent, tag, attributes, text = "") {
  const shape = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  shape.textContent = text;
  return parent.appendChild(shape);
}

/** @type {(game: import("./rules.js").Game, steps?: number) => string} */
export function captionOf(game, steps = game.steps) {
  const shown = Math.min(steps, game.steps);
  const ending = shown === game.steps && game.ending ? ` · ${game.ending}` : "";
  return `${shown} action${shown === 1 ? "" : "s"} · minimum ${game.maze.minActions}${ending}`;
}
