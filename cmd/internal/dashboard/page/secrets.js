// A new key is shown only once. So it stays above every view until it is put away.

import { el, lines, muted, notice, part, row } from "./dom.js";
import { focusOn } from "./redraw.js";

/**
 * @param {string} title
 * @param {string} secret
 * @param {string[]} notes What else to know of the key.
 */
export function showSecret(title, secret, notes) {
  const text = el("input", { value: secret, readOnly: true, ariaLabel: title });
  const state = muted("Copy it now: it is not shown again.");
  state.role = "status";
  const copy = el("button", { type: "button" }, "Copy");
  const done = el("button", { type: "button" }, "Done");
  const panel = notice("admitted", el("strong", {}, title), lines(notes), row(text, copy, done), state);

  copy.onclick = () => {
    text.select();
    // navigator.clipboard does not exist on plain HTTP, which an admin port often is.
    const copied = document.execCommand("copy");
    state.textContent = copied ? "Copied." : "The browser did not copy it. It is selected, so copy it by hand.";
    if (copied) copy.focus();
  };
  done.onclick = () => {
    panel.remove();
    focusOn(part("main"));
  };
  part("#secrets").append(panel);

  // The dialog that made the key is still open, and holds the focus until it closes.
  const dialog = document.querySelector("dialog[open]");
  dialog?.addEventListener("close", () => copy.focus({ preventScroll: true }));
}

export const forgetSecrets = () => part("#secrets").replaceChildren();

addEventListener("beforeunload", (event) => {
  if (part("#secrets").hasChildNodes()) event.preventDefault();
});
