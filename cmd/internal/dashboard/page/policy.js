// Shows the policy in force, and what is wrong with it.

import { get } from "./api.js";
import { card, code, el, facts, lines, muted, notice, row, stack, table, tag } from "./dom.js";
import { count, time } from "./format.js";

/**
 * @typedef {object} Limit
 * @property {string} rate
 * @property {string} window
 * @property {number} [burst]
 * @property {string} [zone]
 * @property {string} [beyond]
 * @property {number} [cap]
 * @property {boolean} [money]
 * @property {boolean} [hidden]
 * @property {boolean} [shadow]
 */

/**
 * @typedef {object} Terms
 * @property {Limit[]} limits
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
 * @property {string[]} [warnings]
 * @property {{at: string, problems: string[]}} [rejected] Why the file on disk is not in force.
 * @property {{models: string[], input: string, cached_input: string, cache_write: string, output: string}[]} [prices]
 * @property {string} [errors]
 * @property {string} [cors]
 * @property {string} [notify]
 * @property {string} [lookup]
 * @property {string} [jwt]
 * @property {string} [usage_path]
 * @property {string} [usage_history]
 * @property {(Terms & {name: string, keys: number, charge?: string, rules?: Record<string, Terms>})[]} plans
 * @property {(Terms & {name: string, match: string[], by: string[], charge: string, effects?: string[]})[]} rules
 */

/** @returns {Promise<Policy>} */
export const getPolicy = () => get("/v1/policy");

/** @param {Policy} policy */
export const planNames = (policy) => policy.plans.map((plan) => plan.name);

/**
 * Lists the plan and the rules that have some kind of limit, as options of a choice. The plan's value is "".
 * @param {Policy} policy
 * @param {(limit: Limit) => boolean} isWanted
 * @returns {[value: string, text: string][]}
 */
export function meters(policy, isWanted = () => true) {
  /** @param {Terms | undefined} terms */
  const has = (terms) => terms?.limits.some(isWanted);
  const rules = policy.rules.filter((rule) => has(rule) || policy.plans.some((plan) => has(plan.rules?.[rule.name])));
  /** @type {[string, string][]} */
  const options = rules.map((rule) => [rule.name, `rule ${rule.name}`]);
  return policy.plans.some(has) || options.length === 0 ? [["", "the plan"], ...options] : options;
}

/** @param {Limit} limit */
function showLimit(limit) {
  const notes = [
    limit.window !== "sliding" && limit.window,
    limit.burst && `burst ${limit.burst}`,
    limit.zone,
    limit.beyond && `then ${limit.beyond}`,
    limit.cap && `up to ${limit.cap}`,
    limit.hidden && "hidden",
    limit.shadow && "shadow",
  ];
  return code([limit.rate, ...notes].filter(Boolean).join(" · "));
}

/** @param {Terms} terms */
export function showTerms(terms) {
  const limits = terms.limits.map(showLimit);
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
    ["Errors", p.errors],
    ["Origins", p.cors],
    ["Notifies", p.notify],
    ["Usage path", p.usage_path],
    ["Daily usage is kept", p.usage_history],
    ["Never limited", p.never_limit > 0 && `${count(p.never_limit)} ranges and accounts`],
    ["Blocked", p.block > 0 && `${count(p.block)} ranges and accounts`],
  ]);
}

/** @param {NonNullable<Policy["rejected"]>} rejected */
function rejection({ at, problems }) {
  const heading = el("strong", {}, `The policy on disk was rejected at ${time(at)}. The older one below is in force.`);
  return notice("bad", heading, lines(problems));
}

/** @param {NonNullable<Policy["prices"]>} all */
function prices(all) {
  const rows = all.map((price) => [price.models.join(", "), price.input, price.cached_input, price.cache_write, price.output]);
  return card("Prices", "for a million tokens", table(["Model", "Input", "Cached input", "Cache write", "Output"], rows, ""));
}

export async function policy() {
  const p = await getPolicy();
  const plans = p.plans.map((plan) => [
    row(plan.name, plan.name === p.anonymous && tag("anonymous")),
    lines([showTerms(plan), plan.charge && `charged ${plan.charge}`]),
    plan.rules && lines(Object.entries(plan.rules).map(([rule, terms]) => row(rule, showTerms(terms)))),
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
    p.rejected && rejection(p.rejected),
    p.warnings && notice("refused", el("strong", {}, "Warnings"), lines(p.warnings)),
    card("Plans", "", table(["Plan", "Limits", "Under rules", "Static keys"], plans, "The policy has no plans.")),
    card("Rules", "every rule that matches applies", table(["Rule", "Matches", "Limits", "By", "Charge"], rules, "The policy has no rules.")),
    p.prices && prices(p.prices),
    card("Settings", "in force on this replica; secrets are not shown", settings(p)),
  );
}
