import { get, post } from "./api.js";
import { chart } from "./chart.js";
import { button, card, code, el, failure, field, form, meter, muted, notice, row, stack, table, tag } from "./dom.js";
import { count, duration } from "./format.js";

/** @typedef {{account: string} | {address: string}} Subject */

/**
 * @typedef {object} Usage
 * @property {string} [plan]
 * @property {number} [banned_for]
 * @property {{name: string, rate: string, shadow?: boolean, limit: number, used: number, remaining: number, reset: number}[]} limits
 */

const days = 30;

/**
 * Links a caller to their usage.
 * @param {string} identity "account:NAME", an address, or "unknown".
 */
export function usageLink(identity) {
  if (identity === "unknown") return muted("no address");
  const account = identity.match(/^account:(.*)$/s)?.[1];
  return el("a", { href: `#usage?${new URLSearchParams(account ? { account } : { address: identity })}` }, account ?? identity);
}

export const subjectFields = () => [field("Account", { name: "account" }), field("or address", { name: "address" })];

/** @param {Subject} subject */
async function limits(subject) {
  /** @type {Usage} */
  const usage = await get("/v1/usage", subject);
  const name = "account" in subject ? subject.account : subject.address;
  const rows = usage.limits.map((limit) => [
    row(limit.name, limit.shadow && tag("shadow")),
    code(limit.rate),
    meter(limit.used / (limit.limit || 1), count(limit.used), limit.remaining > 0 ? "admitted" : "refused"),
    count(limit.remaining),
    limit.reset > 0 && duration(limit.reset),
  ]);
  const [view, problem] = [stack(), stack()];
  const refresh = async () => view.replaceWith(await limits(subject));
  const reset = async () => {
    if (confirm(`Reset every counter of ${name}?`)) await post("/v1/reset", subject).then(refresh);
  };
  const actions = row(button("Refresh", problem, refresh), button("Reset counters", problem, reset));
  const banned = usage.banned_for ? notice("bad", `Banned for another ${duration(usage.banned_for)}.`) : undefined;
  view.append(card(name, usage.plan && `plan ${usage.plan}`, banned, table(["Limit", "Rate", "Used", "Remaining", "More in"], rows, "No limit applies."), actions, problem));
  return view;
}

/** @param {string} account */
async function daily(account) {
  const dates = Array.from({ length: days }, (_, i) => new Date(Date.now() - (days - 1 - i) * 86_400_000).toISOString().slice(0, 10));
  /** @type {{items: {date: string, cost: number}[]}} */
  const { items } = await get("/v1/usage/daily", { account, from: dates[0] });
  const costs = dates.map((date) => items.find((day) => day.date === date)?.cost ?? 0);
  /** @type {import("./chart.js").Bar[]} */
  const bars = costs.map((cost, i) => ({ title: `${dates[i]}: ${count(cost)}`, parts: [["admitted", cost]] }));
  const total = costs.reduce((sum, cost) => sum + cost);
  return card("Daily usage", `${count(total)} in ${days} days, by UTC`, chart("Daily usage", bars, [dates[0], "today"]));
}

/** @param {URLSearchParams} query */
export async function usage(query) {
  const find = form("Show", subjectFields(), stack(), async (values) => location.assign(`#usage?${new URLSearchParams(values)}`));
  const view = stack(card("A caller's limits", "looking spends nothing", find));
  if (query.size === 0) return view;
  const account = query.get("account");
  const noHistory = (/** @type {Error} */ error) => card("Daily usage", "", muted(error.message));
  const parts = [limits(/** @type {Subject} */ (Object.fromEntries(query))).catch(failure), ...(account ? [daily(account).catch(noHistory)] : [])];
  view.append(...(await Promise.all(parts)));
  return view;
}
