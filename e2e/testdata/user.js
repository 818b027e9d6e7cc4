// Acts on the dashboard for the browser tests. An action either does all of its
// work and returns a value, or is not possible yet and returns undefined.

// The fragment changes at once, but the page hears of it later.
let unheardFragments = 0;
navigation.addEventListener("navigate", (event) => {
  if (event.hashChange) unheardFragments++;
});
addEventListener("hashchange", (event) => {
  if (event.isTrusted) unheardFragments--;
});

const user = {
  // A dialog that has closed is about to be removed, and may move the focus then.
  isPageBusy: () => unheardFragments > 0 || document.querySelector("[aria-busy], dialog:not([open])") !== null,

  // Scrolls to an element, and returns its middle unless it is hidden or covered.
  pointAt(element) {
    if (!element?.checkVisibility()) return undefined;
    for (const block of ["nearest", "center"]) {
      element.scrollIntoView({ block });
      const box = element.getClientRects()[0];
      const middle = [box.x + box.width / 2, box.y + box.height / 2];
      if (element.contains(document.elementFromPoint(...middle))) return middle;
    }
    return undefined;
  },

  click(xpath) {
    const control = document.evaluate(xpath, document).iterateNext();
    if (!user.pointAt(control)) return undefined;
    control.focus();
    control.click();
    return true;
  },

  focus(selector) {
    const control = document.querySelector(selector);
    if (!user.pointAt(control)) return undefined;
    control.focus();
    return true;
  },

  fill(container, fields) {
    const find = (name) => container.querySelector(`[name=${name}]`);
    if (!container || !fields.every(([name]) => find(name))) return undefined;
    for (const [name, value] of fields) {
      const field = find(name);
      field.value = value;
      if (field.value !== value) throw new Error(`The field ${name} does not take ${value}.`);
      field.dispatchEvent(new Event("input", { bubbles: true }));
      field.dispatchEvent(new Event("change", { bubbles: true }));
    }
    return true;
  },

  submit(label, fields) {
    const buttons = (document.querySelector("dialog") ?? document.querySelector("main")).querySelectorAll("[type=submit]");
    const button = [...buttons].find((candidate) => candidate.textContent === label);
    if (!user.pointAt(button) || !user.fill(button.form, fields)) return undefined;
    button.focus();
    button.click();
    return true;
  },
};
