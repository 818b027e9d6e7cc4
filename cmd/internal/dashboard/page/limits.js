// Shows a caller's limits.

import { code, gauge, lines, muted, row, table, tag } from "./dom.js";
import { amount, count, duration } from "./format.js";

/** @import { Limit, SlotStatus as Slots } from "../api-types.js" */

/** @param {Limit} limit */
function isSpent(limit) {
  if (limit.shadow || limit.remaining > 0) return false;
  if (limit.beyond === "credit") return (limit.credit ?? 0) <= 0;
  if (limit.beyond === "overage") return limit.cap !== undefined && limit.used >= limit.cap;
  return true;
}

/** @param {Slots} slots */
const isFull = (slots) => !slots.shadow && slots.in_use >= slots.limit;

/** @param {Limit | Slots} limit */
function fullName({ name, model, parent }) {
  return [name, model && `for ${model}`, parent && `of the parent account ${parent}`].filter(Boolean).join(" ");
}

/** @param {Limit} limit */
function beyond({ beyond, money, credit = 0, overage = 0, cap }) {
  if (beyond === "credit") return `then ${amount(credit, money)} of credit`;
  if (beyond !== "overage") return "";
  const creditFirst = credit > 0 ? `then ${amount(credit, money)} of credit; ` : "";
  return `${creditFirst}overage so far ${amount(overage, money)}${cap ? `, up to ${amount(cap, money)} in all` : ""}`;
}

/** @param {Limit} limit */
function usedGauge(limit) {
  const share = limit.limit > 0 ? limit.used / limit.limit : 1;
  return gauge(share, amount(limit.used, limit.money), isSpent(limit) ? "refused" : "admitted");
}

/** @param {Limit} limit */
function limitCells(limit) {
  const rest = beyond(limit);
  return [
    row(fullName(limit), limit.hidden && tag("hidden"), limit.shadow && tag("shadow")),
    code(limit.rate),
    usedGauge(limit),
    lines([amount(limit.remaining, limit.money), rest && muted(rest)]),
    limit.reset > 0 && duration(limit.reset),
  ];
}

/** @param {Slots} slots */
function slotCells(slots) {
  return [
    row(fullName(slots), slots.shadow && tag("shadow")),
    code(`${slots.limit} at once`),
    gauge(slots.in_use / slots.limit, count(slots.in_use), isFull(slots) ? "refused" : "admitted"),
    count(Math.max(slots.limit - slots.in_use, 0)),
    "",
  ];
}

/**
 * @param {Limit[]} limits
 * @param {Slots[]} slots
 */
export function limitTable(limits, slots = []) {
  const rows = [...limits.map(limitCells), ...slots.map(slotCells)];
  return table(["Limit", "Rate", "Used", "Remaining", "More in"], rows, "No limit applies.");
}
