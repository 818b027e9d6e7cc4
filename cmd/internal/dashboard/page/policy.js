// Shows the policy in force, and what is wrong with it.

import { call } from "./api.js";
import { card, code, el, facts, lines, muted, notice, row, stack, table, tag } from "./dom.js";
import { count, time } from "./format.js";

/** @import { Policy, PolicyAllow as Allow, PolicyLimit as Limit, PolicyPrice as Price, PolicyTerms as Terms } from "../api-types.js" */

export const getPolicy = () => call("GET /v1/policy", {});

/** @param {Policy} policy */
export const planNames = (policy) => policy.plans.map((plan) => plan.name);

/**
 * Says whether any plan or rule has some kind of limit.
 * @param {Policy} policy
 * @param {(limit: Limit) => boolean} isWanted
 */
export function hasLimit(policy, isWanted) {
  const all = [...policy.plans, ...policy.rules, ...policy.plans.flatMap((plan) => Object.values(plan.rules ?? {}))];
  return all.some((terms) => terms?.limits.some(isWanted));
}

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

/** @param {Allow} allow */
export function showAllow({ models, paths, methods, origins, addresses }) {
  const lists = Object.entries({ models, paths, methods, origins, addresses });
  return lines(lists.map(([name, items]) => items && `only the ${name} ${items.join(", ")}`));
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

/** @param {Record<string, string | undefined>} amounts Each by the name of what it is for. */
function listed(amounts) {
  return Object.entries(amounts).map(([name, amount]) => `${name.replaceAll("_", " ")} ${amount}`).join(", ");
}

/** @param {Price} price */
function priceCells({ models, from, input, cached_input, cache_write, output, each, above = [], tiers, ...otherKinds }) {
  const others = lines([
    listed(otherKinds),
    each && `each: ${listed(each)}`,
    ...above.map(({ tokens, ...rates }) => `above ${count(tokens)} tokens: ${listed(rates)}`),
    tiers && `times, by tier: ${listed(tiers)}`,
  ]);
  return [lines([models.join(", "), from && muted(`from ${time(from)}`)]), input, cached_input, cache_write, output, others];
}

/** @param {Price[]} all */
function prices(all) {
  return card("Prices", "for a million tokens", table(["Model", "Input", "Cached input", "Cache write", "Output", "Others"], all.map(priceCells), ""));
}

export async function policy() {
  const p = await getPolicy();
  const plans = p.plans.map((plan) => [
    row(plan.name, plan.name === p.anonymous && tag("anonymous")),
    lines([
      showTerms(plan),
      plan.charge && `charged ${plan.charge}`,
      plan.price_factor && `prices times ${plan.price_factor}`,
      plan.wait && `waits up to ${plan.wait}`,
      plan.weight ? `weight ${plan.weight}` : "",
      plan.allow && showAllow(plan.allow),
    ]),
    plan.rules && lines(Object.entries(plan.rules).map(([rule, terms]) => row(rule, showTerms(terms)))),
    count(plan.keys),
  ]);
  const rules = p.rules.map((rule) => [
    row(rule.name, ...(rule.effects ?? []).map((effect) => tag(effect))),
    rule.match.length > 0 ? lines(rule.match) : "every request",
    rule.deny ? row(tag("403", "refused"), rule.deny) : showTerms(rule),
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
