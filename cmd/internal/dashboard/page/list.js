// Shows one of the admin API's lists, a page at a time.

import { getItems } from "./api.js";
import { muted, row, stack, table } from "./dom.js";
import { count, plural } from "./format.js";
import { button } from "./forms.js";
import { focusOn, redraw } from "./redraw.js";

/**
 * @template Item
 * @typedef {object} Layout
 * @property {string} noun What an item is called.
 * @property {string[]} headings
 * @property {(item: Item, reload: () => Promise<void>) => import("./dom.js").Child[]} cells
 * @property {string} ifEmpty
 * @property {number} [pageSize]
 */

/**
 * Returns the list, its first items, and a function that loads all the rows on
 * show again, so that a change to one keeps the reader's place.
 * @template Item
 * @param {import("./api.js").ListReader<Item>} read
 * @param {Layout<Item>} layout
 */
export async function pagedList(read, { noun, headings, cells, ifEmpty, pageSize = 100 }) {
  const element = stack();
  /** @type {import("./api.js").Page<Item>} */
  let shown = { items: [] };

  async function draw() {
    const { items, next, total } = shown;
    const rows = items.map((item) => cells(item, reload));
    let size = plural(items.length, noun);
    if (next) size = total ? `${count(items.length)} of ${plural(total, noun)}` : `The first ${size}`;
    const footer = row(items.length > 0 && muted(size), next && button("Show more", showMore));
    await redraw(element, table(headings, rows, ifEmpty), footer);
  }

  async function reload() {
    shown = await getItems(read, Math.max(shown.items.length, pageSize));
    await draw();
  }

  async function showMore() {
    const before = shown.items;
    const more = await getItems(read, pageSize, shown.next);
    shown = { ...more, items: [...before, ...more.items] };
    await draw();
    const firstNewRow = element.querySelectorAll("tbody tr")[before.length];
    if (firstNewRow instanceof HTMLElement) focusOn(firstNewRow);
  }

  await reload();
  return { element, reload, items: shown.items };
}
