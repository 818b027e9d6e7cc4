// Signs in, and shows the view that the address's fragment names.

import { account } from "./account.js";
import { accounts, search } from "./accounts.js";
import { hasToken, signIn, signOut, whoAmI } from "./api.js";
import { bans } from "./bans.js";
import { address } from "./caller.js";
import { callPage } from "./calls.js";
import { changes } from "./changes.js";
import { card, failure, muted, notice, part, row, stack } from "./dom.js";
import { explain } from "./explain.js";
import { button, field, form, showResult } from "./forms.js";
import { keys } from "./keys.js";
import { forgetTyped, fragment, go, hideTyped } from "./links.js";
import { overview } from "./overview.js";
import { policy } from "./policy.js";
import { focusOn } from "./redraw.js";
import { forgetSecrets } from "./secrets.js";

/** @type {Map<string, (query: URLSearchParams) => Promise<HTMLElement>>} */
const views = new Map(Object.entries({ overview, accounts, search, account, address, call: callPage, keys, bans, changes, policy, explain }));

/** @param {string} [why] */
function showSignIn(why) {
  const token = field("Token", { name: "token", type: "password", required: true });
  const submit = form("Sign in", [token], (values) => {
    signIn(values.token ?? "");
    return show();
  });
  const hint = muted("Use one from plangate tokens create, or the server's PLANGATE_ADMIN_TOKEN.");
  document.querySelector("dialog")?.close();
  document.body.classList.add("signed-out");
  part("main").replaceChildren(card("Sign in", "", why && notice("bad", why), submit, hint));
  part("main input").focus();
}

/** A link may carry the token in its fragment, which a browser never sends. */
function takeLinkedToken() {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (!token) return;
  signIn(token);
  history.replaceState(null, "", "#overview");
}

/**
 * @param {string} name
 * @param {string} query
 */
async function load(name, query) {
  try {
    const holder = await whoAmI();
    part("#holder").textContent = `${holder.name}, ${holder.role}`;
    const view = views.get(name) ?? overview;
    return await view(new URLSearchParams(query));
  } catch (error) {
    return stack(failure(/** @type {Error} */ (error)), row(button("Try again", show)));
  }
}

async function show() {
  takeLinkedToken();
  if (!hasToken()) {
    showSignIn();
    return;
  }
  const [name, query] = (location.hash.slice(1) || "overview").split("?");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${name}` ? "page" : null;
  }
  document.body.classList.remove("signed-out");
  document.querySelector("dialog")?.close();
  part("#result").replaceChildren();

  // A view that is slow to load fills a place that a later one has taken off the page.
  const place = stack(muted("Loading…"));
  part("main").replaceChildren(place);
  focusOn(place);
  place.ariaBusy = "true";
  place.replaceChildren(await load(name, query));
  place.ariaBusy = null;
  if (place.isConnected) document.title = `${place.querySelector("h2")?.textContent ?? "Error"} · plangate`;
}

/** @param {SubmitEvent} event */
function find(event) {
  event.preventDefault();
  const box = /** @type {HTMLInputElement} */ (part("#search input"));
  const text = box.value.trim();
  box.value = "";
  try {
    go(text ? fragment("search", hideTyped(text)) : "#accounts");
  } catch (error) {
    showResult(failure(/** @type {Error} */ (error)));
  }
}

/**
 * Runs before any control sees a click.
 * @param {MouseEvent} event
 */
function screenClick(event) {
  const target = /** @type {Element} */ (event.target);
  // The second click of a double click would repeat an action, or hit what its dialog had covered.
  if (event.detail > 1 && target.closest("button, a")) {
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  // A link to the view on show changes no fragment, yet its reader wants fresh data.
  if (target.closest("a")?.hash === location.hash) go(location.hash);
}

addEventListener("hashchange", show);
addEventListener("click", screenClick, { capture: true });
addEventListener("signedout", (event) => showSignIn(/** @type {CustomEvent<string>} */ (event).detail));
part("#search").addEventListener("submit", find);
part("#sign-out").addEventListener("click", () => {
  forgetSecrets();
  forgetTyped();
  signOut();
});
show();
