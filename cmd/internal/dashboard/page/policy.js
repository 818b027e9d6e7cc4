import { get } from "./api.js";
import { card, code, facts, lines, muted, row, stack, table, tag } from "./dom.js";
import { count } from "./format.js";

/**
 * @typedef {object} Terms
 * @property {{name: string, rate: string, window: string, burst?: number, zone?: string, shadow?: boolean}[]} limits
 * @property {number} [concurrent]
 * @property {string} [ban]
 * @property {string} [backoff]
 */

/**
 * @typedef {object} Policy
 * @property {string} namespace
 * @property {string} [anonymous]
 * @property {string} on_store_error
 * @property {{key_headers: string[], key_query?: string, unknown_key: string, trusted_hops: number, trusted_proxies?: string[], ipv6_prefix: number}} identity
 * @property {string[]} headers
 * @property {number} static_keys
 * @property {number} never_limit
 * @property {number} block
 * @property {string} [lookup]
 * @property {string} [jwt]
 * @property {string} [usage_path]
 * @property {string} [usage_history]
 * @property {(Terms & {name: string, keys: number, charge?: string, rules?: Record<string, Terms>})[]} plans
 * @property {(Terms & {name: string, match: string[], by: string[], charge: string, effects?: string[]})[]} rules
 */

/** @returns {Promise<Policy>} */
export const getPolicy = () => get("/v1/policy");

/** @param {Terms} terms */
export function showTerms(terms) {
  const limits = terms.limits.map((limit) => {
    const notes = [limit.window !== "sliding" && limit.window, limit.burst && `burst ${limit.burst}`, limit.zone, limit.shadow && "shadow"];
    return code([limit.rate, ...notes].filter(Boolean).join(" · "));
  });
  return lines([
    limits.length > 0 ? row(...limits) : muted("no limits"),
    Boolean(terms.concurrent) && `${terms.concurrent} at once`,
    terms.ban && `ban ${terms.ban}`,
    terms.backoff && `backoff ${terms.backoff}`,
  ]);
}

/** @param {Policy} p */
function settings(p) {
  const id = p.identity;
  return facts([
    ["Namespace", p.namespace],
    ["Callers without a key", p.anonymous ? `the plan ${p.anonymous}, by address (IPv6 by /${id.ipv6_prefix})` : "get 401"],
    ["Keys are read from", [...id.key_headers, id.key_query && `?${id.key_query}=`].filter(Boolean).join(", ")],
    ["An unknown key", id.unknown_key === "reject" ? "gets 401" : "counts as none"],
    ["Static keys", count(p.static_keys)],
    ["Key lookup", p.lookup],
    ["Tokens", p.jwt],
    ["Trusted proxies", id.trusted_proxies?.join(", ") ?? (id.trusted_hops ? `the nearest ${id.trusted_hops}` : "none: the peer is the client")],
    ["If the store fails", p.on_store_error],
    ["Response headers", p.headers.join(", ") || "none"],
    ["Usage path", p.usage_path],
    ["Daily usage is kept", p.usage_history],
    ["Never limited", p.never_limit > 0 && `${count(p.never_limit)} ranges and accounts`],
    ["Blocked", p.block > 0 && `${count(p.block)} ranges and accounts`],
  ]);
}

export async function policy() {
  const p = await getPolicy();
  const plans = p.plans.map((plan) => [
    row(plan.name, plan.name === p.anonymous && tag("anonymous")),
    lines([showTerms(plan), plan.charge && `charged ${plan.charge}`]),
    lines(Object.entries(plan.rules ?? {}).map(([rule, terms]) => row(rule, showTerms(terms)))),
    count(plan.keys),
  ]);
  const rules = p.rules.map((rule) => [
    row(rule.name, ...(rule.effects ?? []).map((effect) => tag(effect))),
    rule.match.length > 0 ? lines(rule.match) : "every request",
    showTerms(rule),
    rule.by.join(", "),
    rule.charge,
  ]);
  return stack(
    card("Plans", "", table(["Plan", "Limits", "Under rules", "Static keys"], plans, "The policy has no plans.")),
    card("Rules", "every rule that matches applies", table(["Rule", "Matches", "Limits", "By", "Charge"], rules, "The policy has no rules.")),
    card("Settings", "in force on this replica; secrets are not shown", settings(p)),
  );
}
