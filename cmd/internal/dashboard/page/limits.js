// Shows a caller's limits, and which of them refuse now.

import { code, gauge, lines, muted, row, table, tag } from "./dom.js";
import { amount, count, duration } from "./format.js";

/**
 * @typedef {object} Limit
 * @property {string} name
 * @property {string} rate
 * @property {number} limit
 * @property {number} used
 * @property {number} remaining Without credit or overage.
 * @property {number} reset In seconds.
 * @property {string} [model]
 * @property {string} [parent]
 * @property {boolean} [money]
 * @property {boolean} [shadow]
 * @property {boolean} [hidden]
 * @property {"credit" | "overage"} [beyond]
 * @property {number} [credit]
 * @property {number} [overage]
 * @property {number} [cap]
 */

/** @typedef {{name: string, limit: number, in_use: number, model?: string, parent?: string, shadow?: boolean}} Slots */
/** @typedef {{plan?: string, limits: Limit[], slots?: Slots[], banned_for?: number, suspended?: string}} Usage */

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

/**
 * Gives a sentence for each limit that is used up.
 * @param {Limit[]} limits
 */
export function spentLimits(limits) {
  return limits.filter(isSpent).map((limit) => {
    if (limit.beyond === "credit") return `The limit ${fullName(limit)} and its credit are used up.`;
    const wait = limit.reset > 0 ? ` More remains in ${duration(limit.reset)}.` : "";
    return `The limit ${fullName(limit)} (${limit.rate}) is used up.${wait}`;
  });
}

/**
 * Gives a sentence for each thing that refuses the caller now.
 * @param {Usage} usage
 */
export function obstacles(usage) {
  const sentences = [];
  if (usage.suspended) sentences.push(`Suspended: ${usage.suspended}`);
  if (usage.banned_for) sentences.push(`Banned for another ${duration(usage.banned_for)}.`);
  const full = (usage.slots ?? []).filter(isFull);
  return [...sentences, ...spentLimits(usage.limits), ...full.map((slots) => `Every slot of ${fullName(slots)} is in use.`)];
}

/** @param {Limit} limit */
function beyond({ beyond, money, credit = 0, overage = 0, cap }) {
  if (beyond === "credit") return `then ${amount(credit, money)} of credit`;
  if (beyond === "overage") return `overage so far ${amount(overage, money)}${cap ? `, up to ${amount(cap, money)} in all` : ""}`;
  return "";
}

/** @param {Limit} limit */
export function usedGauge(limit) {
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
