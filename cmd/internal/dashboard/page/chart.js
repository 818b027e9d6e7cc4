// Draws bar charts in SVG.

import { el } from "./dom.js";
import { compact } from "./format.js";

/**
 * @typedef {object} Bar
 * @property {string} title Shown under the pointer.
 * @property {[tone: string, value: number][]} parts From the bottom up.
 */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * The least round number, with a round half, that is at least n.
 * @param {number} n
 */
function ceiling(n) {
  if (n <= 0) return 1;
  const magnitude = 10 ** Math.floor(Math.log10(n));
  return magnitude * ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= n) ?? 10);
}

/**
 * Draws stacked bars.
 * @param {string} description For screen readers.
 * @param {Bar[]} bars
 * @param {string[]} span Labels spread evenly under the bars.
 */
export function chart(description, bars, span) {
  const top = ceiling(Math.max(...bars.map((bar) => bar.parts.reduce((sum, [, value]) => sum + value, 0))));
  const grid = [0, 50, 100].map((y) => svg("line", { x1: 0, x2: bars.length, y1: y, y2: y }));
  const columns = bars.map((bar, x) => {
    let y = 100;
    const parts = bar.parts.map(([tone, value]) => {
      const height = (100 * value) / top;
      y -= height;
      return svg("rect", { class: tone, x: x + 0.12, width: 0.76, y, height });
    });
    return svg("g", {}, svg("title", {}, bar.title), svg("rect", { x, width: 1, height: 100 }), ...parts);
  });
  /** @type {(className: string, labels: string[]) => HTMLElement} */
  const axis = (className, labels) => el("div", { className }, ...labels.map((label) => el("span", {}, label)));
  return el(
    "div",
    { className: "chart" },
    axis("scale", [top, top / 2, 0].map(compact)),
    svg("svg", { viewBox: `0 0 ${bars.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": description }, ...grid, ...columns),
    axis("span", span),
  );
}
