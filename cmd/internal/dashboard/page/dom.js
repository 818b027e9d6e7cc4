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

/** @param {Child[]} items */
export const lines = (items) => el("div", {}, ...items.filter(Boolean).map((item) => el("div", {}, item)));

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} body
 */
export const card = (title, aside, ...body) =>
  el("section", { className: "card" }, el("div", { className: "heading" }, el("h2", {}, title), muted(aside)), ...body);

/**
 * @param {string} tone
 * @param {...Child} children
 */
export const notice = (tone, ...children) => el("div", { className: `notice ${tone}`, role: "status" }, ...children);

/** @param {unknown} error */
export const failure = (error) => notice("bad", error instanceof Error ? error.message : String(error));

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {string} ifEmpty
 */
export function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return muted(ifEmpty);
  const head = el("thead", {}, el("tr", {}, ...headings.map((heading) => el("th", {}, heading))));
  const body = el("tbody", {}, ...rows.map((cells) => el("tr", {}, ...cells.map((cell) => el("td", {}, cell)))));
  return el("div", { className: "scrolls" }, el("table", {}, head, body));
}

/** @param {[string, Child][]} pairs Those with no value are left out. */
export const facts = (pairs) => el("dl", {}, ...pairs.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : [])));

/**
 * @param {number} share From 0 to 1.
 * @param {string} text
 * @param {string} tone
 */
export function meter(share, text, tone) {
  const bar = el("span", {});
  bar.style.setProperty("--share", `${Math.min(share, 1) * 100}%`);
  return el("div", { className: `meter ${tone}` }, bar, text);
}

/**
 * @param {string} label
 * @param {Properties} properties
 */
export const field = (label, properties) => el("label", {}, label, el("input", { autocomplete: "off", spellcheck: false, ...properties }));

/**
 * @param {string[]} options
 * @param {string | undefined} selected
 * @param {Properties} properties
 */
export const select = (options, selected, properties) =>
  el("select", properties, ...options.map((value) => el("option", { value, selected: value === selected }, value)));

/**
 * Runs a control's action, once at a time, and shows its result or its error in output.
 * @param {HTMLButtonElement | HTMLSelectElement} control
 * @param {HTMLElement} output
 * @param {() => Promise<Node | void>} action
 */
export async function act(control, output, action) {
  control.disabled = true;
  const result = await action().catch(failure);
  control.disabled = false;
  if (result) {
    output.replaceChildren(result);
    output.scrollIntoView({ block: "nearest" });
  }
}

/**
 * @param {string} label
 * @param {HTMLElement} output
 * @param {() => Promise<Node | void>} action
 */
export function button(label, output, action) {
  const control = el("button", { type: "button" }, label);
  control.onclick = () => act(control, output, action);
  return control;
}

/**
 * @param {string} label The button's.
 * @param {HTMLElement[]} fields
 * @param {HTMLElement} output
 * @param {(values: Record<string, string>) => Promise<Node | void>} action Gets the fields that are filled in, trimmed.
 */
export function form(label, fields, output, action) {
  const submit = el("button", { type: "submit" }, label);
  const element = el("form", {}, ...fields, submit);
  element.onsubmit = (event) => {
    event.preventDefault();
    const values = [...new FormData(element)].map(([name, value]) => [name, String(value).trim()]);
    act(submit, output, () => action(Object.fromEntries(values.filter(([, value]) => value))));
  };
  return element;
}
