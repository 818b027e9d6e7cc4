import { get } from "./api.js";
import { button, row, stack, table } from "./dom.js";

/**
 * Shows one of the admin API's lists, a page at a time.
 * @template Item
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {{headings: string[], cells: (item: Item) => import("./dom.js").Child[], ifEmpty: string}} layout
 */
export async function pagedTable(path, query, layout) {
  /** @type {import("./dom.js").Child[][]} */
  const rows = [];
  const view = stack();
  /** @param {Record<string, string>} position */
  const load = async (position) => {
    /** @type {{items: Item[], next?: string}} */
    const { items, next } = await get(path, { ...query, ...position, limit: "100" });
    rows.push(...items.map(layout.cells));
    const problem = stack();
    view.replaceChildren(table(layout.headings, rows, next ? "None so far." : layout.ifEmpty));
    if (next) view.append(row(button("Show more", problem, () => load({ cursor: next }))), problem);
  };
  await load({});
  return view;
}
