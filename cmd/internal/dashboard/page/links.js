// The address's fragment names a view and its query, as in #account?account=acme.

import { code, el, muted } from "./dom.js";

/** @typedef {import("../api-types.js").SubjectInput} Subject An account, or else an address. */

/**
 * @param {string} view
 * @param {Record<string, string>} query
 */
export const fragment = (view, query) => `#${view}?${new URLSearchParams(query)}`;

/**
 * What a person types may be a key, and the browser's history keeps every URL.
 * So a fragment has only a label for the text, which stays in this page's memory.
 * @type {Map<string, string>}
 */
const typedTexts = new Map();

/**
 * Returns the part of a fragment's query that stands for some text.
 * @param {string} text
 * @returns {Record<string, string>}
 */
export function hideTyped(text) {
  if (!text) return {};
  if (text.startsWith("pgk_")) throw new Error("That is a key, not its id. Explain takes a key, and shows its account.");
  const typed = Math.random().toString(36).slice(2);
  typedTexts.set(typed, text);
  return { typed };
}

/**
 * Returns what to search for: the text that was typed, or that a link has. It is "" once the page has been loaded again.
 * @param {URLSearchParams} query
 */
export const searchText = (query) => typedTexts.get(query.get("typed") ?? "") ?? query.get("search") ?? "";

export const forgetTyped = () => typedTexts.clear();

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
