// Calls the admin API. The token is kept for this tab only.

/** @import { Holder } from "../api-types.js" */
/** @import { Answer, Calls, Input } from "../calls.js" */

const tokenItem = "plangate-token";
const timeoutMilliseconds = 30_000;

/** @typedef {Holder["role"]} Role */

/**
 * @template Item
 * @typedef {{items: Item[], next?: string, total?: number}} Page
 */

/**
 * @template Item
 * @typedef {(paging: {cursor: string, limit: number}) => Promise<Page<Item>>} ListReader
 */

/** @type {Role[]} Each includes those before it. */
const roles = ["read", "support", "admin"];

/** @type {Holder | undefined} */
let holder;

export const hasToken = () => sessionStorage.getItem(tokenItem) !== null;

/** @param {string} token */
export function signIn(token) {
  sessionStorage.setItem(tokenItem, token);
  holder = undefined;
}

/** @param {string} [why] Shown above the sign-in form. */
export function signOut(why) {
  sessionStorage.removeItem(tokenItem);
  holder = undefined;
  dispatchEvent(new CustomEvent("signedout", { detail: why }));
}

/** Returns whose token this is. Only the first call asks the server. */
export async function whoAmI() {
  holder ??= await call("GET /v1/whoami", {});
  return holder;
}

/**
 * Says whether the token includes a role. This only hides buttons: the server checks each call.
 * @param {Role} role
 */
export const may = (role) => holder !== undefined && roles.indexOf(holder.role) >= roles.indexOf(role);

/**
 * Throws an Error whose message is for people. Its cause, if any, is the technical text.
 * @param {string} path
 * @param {RequestInit} init
 */
async function send(path, init) {
  const token = sessionStorage.getItem(tokenItem);
  // A header is bytes, and the token may be any text.
  const tokenBytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  const headers = { authorization: `Bearer ${tokenBytes}`, "content-type": "application/json" };
  const signal = AbortSignal.timeout(timeoutMilliseconds);
  const response = await fetch(`..${path}`, { ...init, headers, signal, cache: "no-store" }).catch(() => {
    throw new Error("plangate does not answer.");
  });
  if (response.ok) return response.json();

  const { detail } = await response.json().catch(() => ({}));
  // A late answer says nothing of a token that was given since.
  const isSameToken = hasToken() && token === sessionStorage.getItem(tokenItem);
  if (response.status === 401 && isSameToken) signOut("That token is not known, or has been revoked.");
  if (response.status === 403 && isSameToken && path.startsWith("/v1/whoami")) signOut("The dashboard needs a token with the role read, support or admin.");
  if (response.status === 503 && detail?.includes("the books")) throw new Error("plangate cannot use its books now. Try again later.", { cause: detail });
  if (response.status === 503) throw new Error("plangate cannot use its store. Try again when the store is back.", { cause: detail });
  throw new Error(detail ? `${detail[0].toUpperCase()}${detail.slice(1)}` : `plangate answered with status ${response.status}.`);
}

/**
 * Makes a call, such as "POST /v1/keys/{id}/plan". The input's id goes in the
 * path, where that has one. The rest is the query of a GET, or the body of a POST.
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Input<Name>} input
 * @returns {Promise<Answer<Name>>}
 */
export function call(name, input) {
  const [method, pattern] = name.split(" ");
  const fields = new Map(Object.entries(input ?? {}));
  let path = pattern;
  if (pattern.includes("{id}")) {
    path = pattern.replace("{id}", encodeURIComponent(fields.get("id")));
    fields.delete("id");
  }
  if (method === "POST") return send(path, { method, body: JSON.stringify(Object.fromEntries(fields)) });
  return send(`${path}?${new URLSearchParams([...fields])}`, {});
}

/**
 * Reads a list from a cursor on, until it has at least so many items or the list ends.
 * A page of the API may be short, or even empty, before the end.
 * @template Item
 * @param {ListReader<Item>} read
 * @param {number} wanted
 * @returns {Promise<Page<Item>>}
 */
export async function getItems(read, wanted, cursor = "") {
  /** @type {Item[]} */
  const items = [];
  for (;;) {
    const page = await read({ cursor, limit: wanted - items.length });
    items.push(...page.items);
    if (!page.next || items.length >= wanted) return { ...page, items };
    cursor = page.next;
  }
}
