// Lists accounts: those that a search finds, the largest, those near a limit, or all.

import { call } from "./api.js";
import { findCall } from "./calls.js";
import { card, el, failure, gauge, lines, muted, row, stack, table, tag } from "./dom.js";
import { count, plural } from "./format.js";
import { choice, form } from "./forms.js";
import { accountLink, addressLink, fragment, go, searchText } from "./links.js";
import { pagedList } from "./list.js";
import { getPolicy, meters } from "./policy.js";
import { redraw } from "./redraw.js";

/** @import { AccountQueryInput, AccountSummary as Summary } from "../api-types.js" */

const headings = ["Account", "Plan", "Used", "Fullest limit"];
const nearShare = 0.8;
/** How many accounts a ranking shows, and how many one call looks at. */
const rankingSize = 50;
const accountsPerCall = 500;

/** @param {Summary} summary */
function cells({ account, plan, used, share, fullest, suspended, banned_for, fault }) {
  const tone = share >= nearShare ? "refused" : "admitted";
  return [
    row(accountLink(account), suspended && tag("suspended", "bad"), Boolean(banned_for) && tag("banned", "bad")),
    lines([plan, fault && muted(fault)]),
    used.toLocaleString("en", { maximumFractionDigits: 6 }),
    fullest && gauge(share, `${Math.floor(share * 100)}% of ${fullest.name}`, tone),
  ];
}

/**
 * @param {AccountQueryInput} query
 * @param {string} ifEmpty
 */
function listByName(query, ifEmpty) {
  return pagedList((paging) => call("POST /v1/accounts/search", { ...query, ...paging }), { noun: "account", headings, cells, ifEmpty });
}

/**
 * Ranks all accounts. The API ranks one page at a time, so the table fills while
 * the pages come in. That stops when the reader leaves.
 * @param {AccountQueryInput} query
 * @param {(summary: Summary) => number} score
 * @param {(found: number) => string} describe Says what the finished table has.
 */
async function ranking(query, score, describe) {
  const element = stack();
  /** @type {Summary[]} */
  let best = [];
  let found = 0;
  let calls = 0;

  /** @param {string} cursor */
  async function load(cursor) {
    const { items, next } = await call("POST /v1/accounts/search", { ...query, cursor, limit: accountsPerCall });
    calls++;
    found += items.length;
    best = [...best, ...items].sort((a, b) => score(b) - score(a)).slice(0, rankingSize);
    const state = next ? `Still looking, after about ${count(calls * accountsPerCall)} accounts…` : describe(found);
    await redraw(element, muted(state), table(headings, best.map(cells), ""));
    return next;
  }

  /** @param {string | undefined} cursor */
  async function loadRest(cursor) {
    while (cursor) {
      cursor = await load(cursor);
      if (!element.isConnected) return;
    }
  }

  const next = await load("");
  loadRest(next).catch((error) => element.firstChild?.replaceWith(failure(error)));
  return element;
}

/**
 * @param {string} meter A rule's name, or "" for the plan.
 * @param {string} show
 */
async function list(meter, show) {
  if (show === "all") {
    const all = await listByName({ meter }, "There are no accounts.");
    return all.element;
  }
  if (show === "near") {
    /** @param {number} found */
    const describe = (found) => `${plural(found, "account")} at ${nearShare * 100}% of a limit or more.${found > rankingSize ? ` These are the fullest ${rankingSize}.` : ""}`;
    return ranking({ meter, near: `${nearShare * 100}%` }, (summary) => summary.share, describe);
  }
  const describe = (/** @type {number} */ found) => (found > 0 ? "Those that used the most, of all accounts." : "There are no accounts.");
  return ranking({ meter, top: rankingSize }, (summary) => summary.used, describe);
}

/** @param {URLSearchParams} query */
export async function accounts(query) {
  const policy = await getPolicy();
  const show = query.get("show") ?? "largest";
  const meter = query.get("meter") ?? "";
  const tabs = [["largest", "Largest"], ["near", "Near a limit"], ["all", "All, by name"]].map(([name, label]) =>
    el("a", { href: fragment("accounts", { show: name, meter }), ariaCurrent: String(name === show) }, label),
  );
  const pick = form("Show", [choice("Used of", "meter", meters(policy), meter)], (values) => go(fragment("accounts", { show, ...values })));
  const period = policy.usage_history ? "used in the last 30 days" : "used under the longest limit";
  const controls = el("div", { className: "heading" }, el("div", { className: "tabs" }, ...tabs), meters(policy).length > 1 && pick);
  return card("Accounts", period, controls, await list(meter, show));
}

/** Fits an IPv4 or IPv6 address, or a range. The server checks it. */
const addressPattern = /^(\d{1,3}(\.\d{1,3}){3}|[\da-f]*:[\da-f]*:[\da-f:.]*)(\/\d+)?$/i;

/**
 * Shows what the search box finds. With one result, it goes straight there.
 * @param {URLSearchParams} query
 */
export async function search(query) {
  const text = searchText(query);
  if (!text) return accounts(query);
  const startedAt = location.hash;
  const ifEmpty = `No account has “${text}” in its name, and no key or call has it as its id.`;
  const found = await listByName({ search: text }, ifEmpty);
  const isAddress = addressPattern.test(text);
  const results = found.items.map(({ account }) => fragment("account", { account }));
  if (isAddress) results.push(fragment("address", { address: text }));
  const id = results.length === 0 && (await findCall(text));
  if (id) results.push(fragment("call", { id }));
  if (results.length === 1 && location.hash === startedAt) location.replace(results[0]);
  // The heading becomes the title, which the browser's history keeps.
  return card("Search", `for “${text}”`, isAddress && row("The address", addressLink(text)), found.element);
}
