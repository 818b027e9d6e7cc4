// Fields, forms and dialogs.

import { el, failure, lines, notice, part, row, stack } from "./dom.js";
import { zone } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./dom.js").Properties} Properties */
/** @typedef {Record<string, string>} Values A form's fields that are filled in, trimmed. Times are in RFC 3339. */

/**
 * @param {string} label
 * @param {Properties} properties
 */
export function field(label, properties) {
  return el("label", {}, label, el("input", { autocomplete: "off", spellcheck: false, ...properties }));
}

/**
 * @param {string} label
 * @param {Properties} properties
 */
export const timeField = (label, properties) => field(`${label}, in ${zone}`, { type: "datetime-local", ...properties });

/**
 * @param {string} label
 * @param {string} name
 * @param {(string | [value: string, text: string])[]} options
 * @param {string} [selected]
 * @param {Properties} [properties]
 */
export function choice(label, name, options, selected, properties) {
  const elements = options.map((option) => {
    const [value, text] = typeof option === "string" ? [option, option] : option;
    return el("option", { value, selected: value === selected }, text);
  });
  return el("label", {}, label, el("select", { name, ...properties }, ...elements));
}

/**
 * Wraps a control's action so that it runs once at a time. The control is not
 * disabled meanwhile, as that would take the focus from it.
 * @param {HTMLElement} control
 * @param {() => Promise<void> | void} action
 * @param {(error: Error) => void} showError
 * @returns {(event: Event) => Promise<void>}
 */
function onceAtATime(control, action, showError) {
  return async (event) => {
    event.preventDefault();
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      showError(/** @type {Error} */ (error));
    }
    control.ariaBusy = null;
  };
}

/**
 * @param {string} label
 * @param {() => Promise<void> | void} action
 * @param {string} [about] Tells screen readers what it acts on, where several buttons have one label.
 */
export function button(label, action, about) {
  const control = el("button", { type: "button" }, label);
  if (about) control.ariaLabel = `${label} ${about}`;
  control.onclick = onceAtATime(control, action, (error) => showResult(failure(error)));
  return control;
}

/**
 * @param {HTMLFormElement} element
 * @throws If a required field has only spaces, which the browser lets pass.
 */
function valuesOf(element) {
  /** @type {Values} */
  const values = {};
  for (const input of /** @type {NodeListOf<HTMLInputElement>} */ (element.querySelectorAll("[name]"))) {
    const value = input.value.trim();
    if (!value && input.required) {
      input.focus();
      throw new Error(`Fill in “${input.labels?.[0].firstChild?.textContent}”.`);
    }
    if (value) values[input.name] = input.type === "datetime-local" ? new Date(value).toISOString() : value;
  }
  return values;
}

/**
 * A form that shows its action's error below its fields.
 * @param {string} label The submit button's.
 * @param {Child[]} fields
 * @param {(values: Values) => Promise<void> | void} action
 * @param {...Child} otherButtons
 */
export function form(label, fields, action, ...otherButtons) {
  const problem = stack();
  const submit = el("button", { type: "submit" }, label);
  const element = el("form", {}, ...fields, row(submit, ...otherButtons), problem);
  const run = () => {
    problem.replaceChildren();
    return action(valuesOf(element));
  };
  element.onsubmit = onceAtATime(submit, run, (error) => {
    problem.replaceChildren(failure(error));
    problem.scrollIntoView({ block: "nearest" });
  });
  return element;
}

/**
 * Shows the result of an action at the bottom of the window, until the next one or the next view.
 * @param {HTMLElement} result
 */
export function showResult(result) {
  const close = el("button", { type: "button" }, "Dismiss");
  close.onclick = () => result.remove();
  result.append(close);
  part("#result").replaceChildren(result);
}

/**
 * Says that a change was made, with the server's warnings about it.
 * @param {string} done
 * @param {...(string | undefined)} warnings
 */
export function showDone(done, ...warnings) {
  showResult(notice(warnings.some(Boolean) ? "refused" : "admitted", lines([done, ...warnings])));
}

/**
 * @typedef {object} Change
 * @property {string} title
 * @property {string} [text] Says what will happen.
 * @property {Child[]} [fields]
 * @property {string} label The submit button's.
 * @property {(values: Values) => Promise<void>} make Calls the API, and shows the result.
 * @property {() => Promise<void>} reload Shows the new state.
 */

/**
 * Asks for a change in a dialog, which stays open if the change fails. When it
 * closes, the browser puts the focus back where it was.
 * @param {Change} change
 */
export function ask({ title, text, fields = [], label, make, reload }) {
  const dialog = el("dialog", { ariaLabel: title }, el("h2", {}, title), text && el("p", {}, text));
  const cancel = el("button", { type: "button" }, "Cancel");
  cancel.onclick = () => dialog.close();
  /** @param {Values} values */
  const submit = async (values) => {
    try {
      await make(values);
    } catch (error) {
      if (dialog.open) throw error;
      // The dialog was closed while the call ran.
      showResult(failure(/** @type {Error} */ (error)));
    }
    dialog.close();
    const view = part("main > *");
    view.ariaBusy = "true";
    await reload().catch((error) => part("#result").append(failure(error)));
    view.ariaBusy = null;
  };
  dialog.append(form(label, fields, submit, cancel));
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}
