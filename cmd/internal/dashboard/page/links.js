// The address's fragment names a view and its query, as in #account?account=acme.

import { code, el, muted } from "./dom.js";

/** @typedef {{account?: string, address?: string}} Subject An account, or else an address. */

/**
 * @param {string} view
 * @param {import("./api.js").Query} query
 */
export const fragment = (view, query) => `#${view}?${new URLSearchParams(query)}`;

/**
 * Shows a view. If it is the one on show, it is loaded again.
 * @param {string} wanted A fragment.
 */
export function go(wanted) {
  if (wanted === location.hash) {
    dispatchEvent(new HashChangeEvent("hashchange"));
  } else {
    location.assign(wanted);
  }
}

/** @param {string} account */
export const accountLink = (account) => el("a", { href: fragment("account", { account }) }, account);

/** @param {string} address */
export const addressLink = (address) => el("a", { href: fragment("address", { address }) }, address);

/** @param {Subject} subject */
export function subjectLink({ account, address }) {
  if (account) return accountLink(account);
  return address && addressLink(address);
}

/** @param {string} identity "account:NAME", "descriptor:ENTRIES", an address, or "unknown". */
export function callerLink(identity) {
  const rest = identity.slice(identity.indexOf(":") + 1);
  if (identity.startsWith("account:")) return accountLink(rest);
  if (identity.startsWith("descriptor:")) return code(rest);
  return identity === "unknown" ? muted("no address") : addressLink(identity);
}
