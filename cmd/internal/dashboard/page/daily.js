// An account's usage by day: a chart and a table for each meter.

import { call, getItems } from "./api.js";
import { chart } from "./chart.js";
import { details, el, muted, row, stack, table } from "./dom.js";
import { amount } from "./format.js";

/** @import { Policy, UsageDetail as Detail } from "../api-types.js" */

const days = 30;
const dayMilliseconds = 86_400_000;
/** It is enough for 300 meters or models a day. */
const mostRows = 10_000;

/** Lists the last days in UTC, oldest first. */
function lastDates() {
  return Array.from({ length: days }, (_, i) => new Date(Date.now() - (days - 1 - i) * dayMilliseconds).toISOString().slice(0, 10));
}

/** @param {Detail[]} rows */
const sum = (rows) => rows.reduce((total, detail) => total + detail.amount, 0);

/** @param {Detail[]} rows All of one meter. */
function dayTable(rows) {
  /** @type {[heading: string, field: "model" | "amount" | "overage" | "credit"][]} */
  const possible = [["Model", "model"], ["Amount", "amount"], ["Overage", "overage"], ["From credit", "credit"]];
  const columns = possible.filter(([, name]) => name === "amount" || rows.some((detail) => detail[name]));
  const newestFirst = rows.toSorted((a, b) => b.date.localeCompare(a.date));
  const cells = newestFirst.map((detail) => [
    detail.date,
    ...columns.map(([, name]) => (name === "model" ? detail.model : amount(detail[name], detail.money))),
  ]);
  const element = table(["Date", ...columns.map(([heading]) => heading)], cells, "");
  element.classList.toggle("narrow", columns.length <= 2);
  return element;
}

/**
 * @param {Detail[]} rows All of one meter.
 * @param {string[]} dates
 */
function meterUsage(rows, dates) {
  const { meter, money } = rows[0];
  const totals = dates.map((date) => sum(rows.filter((detail) => detail.date === date)));
  /** @type {import("./chart.js").Bar[]} */
  const bars = totals.map((total, i) => ({ title: `${dates[i]}: ${amount(total, money)}`, parts: [["admitted", total]] }));
  return stack(
    row(el("h3", {}, meter), muted(`${amount(totals[days - 1], money)} today, ${amount(sum(rows), money)} in ${days} days`)),
    chart(`Daily usage of ${meter}. Its table follows.`, bars, [dates[0], "today"]),
    details(`Table for ${meter}`, dayTable(rows)),
  );
}

/**
 * @param {string} account
 * @param {boolean} keepsDays
 * @param {Policy} policy
 */
export async function dailyUsage(account, keepsDays, policy) {
  const advice = "add a line such as usage_history: 90d.";
  if (!keepsDays) return muted(`The policy keeps no daily usage. To keep it, ${advice}`);
  const note = !policy.usage_history && muted(`Only what can be billed is kept. To keep all daily usage, ${advice}`);
  const dates = lastDates();
  const { items } = await getItems((paging) => call("GET /v1/usage/detail", { account, from: dates[0], ...paging }), mostRows);
  if (items.length === 0) return note || muted("It has used nothing.");
  // A rule's unit may have changed, and money cannot be added to a count.
  const byMeter = Map.groupBy(items, (detail) => `${detail.meter} ${detail.money}`);
  return stack(el("div", { className: "charts" }, ...[...byMeter.values()].map((rows) => meterUsage(rows, dates))), note);
}
