// Calls the admin port. The token is kept for this tab only.

const tokenItem = "plangate-token";

export const hasToken = () => sessionStorage.getItem(tokenItem) !== null;

/** @param {string} token */
export const signIn = (token) => sessionStorage.setItem(tokenItem, token);

/** @param {string} [why] Shown above the sign-in form. */
export function signOut(why) {
  sessionStorage.removeItem(tokenItem);
  dispatchEvent(new CustomEvent("signedout", { detail: why }));
}

/**
 * Throws the server's own explanation of a failure.
 * @template T
 * @param {string} path
 * @param {RequestInit} init
 * @returns {Promise<T>}
 */
async function call(path, init) {
  // A header is bytes, and the token may be any text.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(tokenItem) ?? ""));
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`..${path}`, { ...init, headers, cache: "no-store", signal: AbortSignal.timeout(30_000) }).catch(() => {
    throw new Error("plangate does not answer.");
  });
  if (response.status === 401) signOut("That is not the admin token.");
  const body = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(body.detail ?? `plangate answered with status ${response.status}.`);
  return body;
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string>} query
 * @returns {Promise<T>}
 */
export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`, {});

/**
 * @template T
 * @param {string} path
 * @param {object} body
 * @returns {Promise<T>}
 */
export const post = (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) });
