// Shows the view that the address's fragment names, as in #usage?account=acme.

import { hasToken, signIn, signOut } from "./api.js";
import { bans } from "./bans.js";
import { card, failure, field, form, muted, notice, stack } from "./dom.js";
import { explain } from "./explain.js";
import { keys } from "./keys.js";
import { overview } from "./overview.js";
import { policy } from "./policy.js";
import { usage } from "./usage.js";

/** @type {Map<string, (query: URLSearchParams) => Promise<HTMLElement>>} */
const views = new Map(Object.entries({ overview, usage, keys, bans, policy, explain }));

/** @param {string} [why] */
function signInForm(why) {
  const token = field("Admin token", { name: "token", type: "password", required: true, autofocus: true });
  const submit = form("Sign in", [token], stack(), async (values) => {
    signIn(values.token ?? "");
    await show();
  });
  return card("Sign in", "", why && notice("bad", why), submit, muted("It is the server's PLANGATE_ADMIN_TOKEN."));
}

/** @param {string} [whySignedOut] */
async function show(whySignedOut) {
  // A link may carry the token in its fragment, which a browser never sends.
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (linked) {
    signIn(linked);
    history.replaceState(null, "", "#overview");
  }
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = views.has(wanted) ? wanted : "overview";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === `#${name}` ? "page" : null;
  document.body.classList.toggle("signed-out", !hasToken());

  // A view that is slow to load fills a place that a later one has taken off the page.
  const place = stack(muted("Loading…"));
  document.querySelector("main")?.replaceChildren(place);
  const view = views.get(name) ?? overview;
  place.replaceChildren(hasToken() ? await view(new URLSearchParams(query)).catch(failure) : signInForm(whySignedOut));
}

addEventListener("hashchange", () => show());
addEventListener("signedout", (event) => show(/** @type {CustomEvent<string>} */ (event).detail));
document.getElementById("sign-out")?.addEventListener("click", () => signOut());
show();
