// The page's building blocks. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean>} Properties */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Properties} properties
 * @param {...Child} children
 */
export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/**
 * Finds a part of index.html.
 * @param {string} selector
 */
export const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {...Child} children */
export const stack = (...children) => el("div", { className: "stack" }, ...children);

/** @param {...Child} children */
export const row = (...children) => el("div", { className: "row" }, ...children);

/** @param {...Child} children */
export const muted = (...children) => el("span", { className: "muted" }, ...children);

/** @param {string} text */
export const code = (text) => el("code", {}, text);

/** @param {string} text */
export const tag = (text, tone = "") => el("span", { className: `tag ${tone}` }, text);

/** @param {Child[]} items Those that are empty are left out. */
export const lines = (items) => el("div", {}, ...items.filter(Boolean).map((item) => el("div", {}, item)));

/**
 * @param {string} summary
 * @param {...Child} body Shown on request.
 */
export const details = (summary, ...body) => el("details", {}, el("summary", {}, summary), ...body);

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} body
 */
export function card(title, aside, ...body) {
  const heading = el("div", { className: "heading" }, el("h2", {}, title), muted(aside));
  return el("section", { className: "card" }, heading, ...body);
}

/**
 * @param {string} tone
 * @param {...Child} children
 */
export const notice = (tone, ...children) => el("div", { className: `notice ${tone}` }, ...children);

/**
 * Says what went wrong in plain words. The technical cause is folded away.
 * @param {Error} error
 */
export function failure(error) {
  const cause = typeof error.cause === "string" && details("Technical cause", error.cause);
  const element = notice("bad", error.message, cause);
  element.role = "alert";
  return element;
}

/**
 * On a phone, each row becomes a block that repeats the headings. The roles keep
 * it a table for screen readers.
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {string} ifEmpty
 */
export function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return muted(ifEmpty);
  /** @type {(content: Child, column: number) => HTMLElement} */
  const cell = (content, column) => {
    const element = el("td", { role: "cell" }, content && el("div", {}, content));
    element.dataset.heading = headings[column];
    return element;
  };
  const head = el("tr", { role: "row" }, ...headings.map((heading) => el("th", { role: "columnheader" }, heading)));
  const body = rows.map((cells) => el("tr", { role: "row" }, ...cells.map(cell)));
  return el("div", { className: "table" }, el("table", { role: "table" }, el("thead", {}, head), el("tbody", {}, ...body)));
}

/** @param {[string, Child][]} pairs Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el("dl", {}, ...known.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

/**
 * A bar, with its figure beside it.
 * @param {number} share From 0 to 1.
 * @param {string} text
 * @param {string} tone
 */
export function gauge(share, text, tone) {
  const bar = el("span", {});
  bar.style.setProperty("--share", `${Math.min(share, 1) * 100}%`);
  return el("div", { className: `gauge ${tone}` }, bar, text);
}
