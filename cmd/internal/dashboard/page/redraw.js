// Replaces a part of the page without losing the reader's place.

/**
 * Moves the focus to an element that may not be a control.
 * @param {HTMLElement} element
 */
export function focusOn(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * Tells a control apart from the others, and is the same when it is drawn again.
 * @param {Element} control
 */
function nameOf(control) {
  const section = control.closest("section")?.querySelector("h2")?.textContent;
  const label = control.getAttribute("href") ?? control.getAttribute("name") ?? control.ariaLabel ?? control.textContent;
  return `${section} ${control.tagName} ${label}`;
}

/**
 * Says whether a control in a place is held down. To replace it now would lose the click.
 * @param {HTMLElement} place
 */
const isPressed = (place) => place.querySelector(":is(a, button, summary):active") !== null;

/** @type {WeakMap<HTMLElement, Node[]>} */
const newestContent = new WeakMap();

/**
 * Replaces what a place shows, once no control in it is held down.
 * @param {HTMLElement} place
 * @param {...Node} content
 */
export async function redraw(place, ...content) {
  newestContent.set(place, content);
  while (isPressed(place)) await new Promise((resolve) => setTimeout(resolve, 50));
  if (newestContent.get(place) === content) replaceKeepingFocus(place, content);
}

/**
 * The focus goes back to the same control. If that is
 * gone, it goes to the row or section that now stands where the control's did.
 * @param {HTMLElement} place
 * @param {Node[]} content
 */
function replaceKeepingFocus(place, content) {
  const focused = document.activeElement;
  if (!focused || focused === place || !place.contains(focused)) {
    place.replaceChildren(...content);
    return;
  }
  /** @type {(selector: string) => HTMLElement[]} */
  const all = (selector) => [...place.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
  const areas = "tbody tr, section";
  const areaNumber = all(areas).findLastIndex((area) => area.contains(focused));
  const name = nameOf(focused);
  const isSame = (/** @type {HTMLElement} */ control) => nameOf(control) === name;
  // Several rows may have a link to one account.
  const controlNumber = all(focused.tagName).filter(isSame).findIndex((control) => control === focused);

  place.replaceChildren(...content);

  const candidates = all(focused.tagName).filter(isSame);
  const newAreas = all(areas);
  focusOn(candidates[controlNumber] ?? candidates[0] ?? newAreas[areaNumber] ?? newAreas.at(-1) ?? place);
}

/**
 * Is redraw for a part that refreshes itself. It leaves alone one that has not
 * changed, so that selected text stays, and one that is being clicked.
 * @param {HTMLElement} place
 * @param {...Node} content
 */
export function redrawIfChanged(place, ...content) {
  const text = content.map((node) => node.textContent).join("");
  if (text !== place.textContent && !isPressed(place)) replaceKeepingFocus(place, content);
}
