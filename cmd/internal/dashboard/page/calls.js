// Lists an account's calls, shows one, and corrects it.

import { call, may } from "./api.js";
import { reloadable } from "./caller.js";
import { card, code, el, facts, lines, muted, row, stack, table, tag } from "./dom.js";
import { amount, count, exactTime } from "./format.js";
import { ask, button, field, showDone } from "./forms.js";
import { accountLink, fragment } from "./links.js";
import { pagedList } from "./list.js";

/** @import { Call } from "../api-types.js" */
/** @typedef {import("./caller.js").Reload} Reload */

/** @type {Record<Call["basis"], string>} */
const bases = {
  reported: "The response stated the amount, or the policy fixes it.",
  estimated: "The response did not state the amount, so it is an estimate.",
  unpriced: "The policy has no price for some of it, so that was charged at the nearest price.",
  lost: "Its replica or Envoy died. It has what had passed until then.",
};

/** @param {number} n */
const money = (n) => amount(n, true);

/** @param {Call} record */
const usageText = ({ usage }) => Object.entries(usage).map(([kind, n]) => `${count(n)} ${kind.replaceAll("_", " ")}`).join(", ");

/** @param {string} account */
export async function callList(account) {
  /** @type {import("./list.js").Layout<Call>} */
  const layout = {
    noun: "record",
    headings: ["When", "Request", "By", "Used", "Cost"],
    cells: (record) => [
      el("a", { href: fragment("call", { id: record.corrects ?? record.id }) }, exactTime(record.time)),
      record.corrects ? row(tag("correction"), record.reason) : row(`${record.method} ${record.path}`, record.status > 0 && tag(String(record.status))),
      row(record.account !== account && accountLink(record.account), record.key_id && code(record.key_id), record.user),
      lines([record.model, muted(usageText(record))]),
      row(money(record.cost), record.basis !== "reported" && tag(record.basis, "refused")),
    ],
    ifEmpty: "No call that costs money or tokens is on record.",
    pageSize: 10,
  };
  const list = await pagedList((paging) => call("GET /v1/calls", { account, ...paging }), layout);
  return list.element;
}

/**
 * Returns the id of the call that some typed text names, if it names one.
 * @param {string} text
 */
export async function findCall(text) {
  // Most text names none, and a server may have no books.
  const found = await call("POST /v1/calls/search", { id: text }).catch(() => undefined);
  const record = found?.items[0];
  return record && (record.corrects ?? record.id);
}

/**
 * @param {Call} record
 * @param {string} cost What it comes to now.
 * @param {Reload} reload
 */
function correctButton({ id, account, charges = [] }, cost, reload) {
  /** @param {import("./forms.js").Values} values */
  const make = async (values) => {
    const result = await call("POST /v1/calls/correct", { id, cost: values.cost, reason: values.reason });
    showDone(result.added ? `The call now comes to ${money(result.cost)}.` : "Nothing changed, as the call comes to that already.");
  };
  const open = () => {
    const fields = [field("What the whole call should have cost", { name: "cost", required: true }), field("Reason", { name: "reason", required: true })];
    const text = `It comes to ${cost} now. A new record gets the difference, in today's usage. A lower cost takes back overage first, and then returns credit.`;
    ask({ title: `Correct a call of ${account}`, text, fields, label: "Correct", make, reload });
  };
  return may("admin") && charges.some((charge) => charge.money && charge.account === account) && button("Correct its cost", open);
}

/**
 * @param {Call} record
 * @param {Call[]} corrections
 * @param {Reload} reload
 */
function summary(record, corrections, reload) {
  // Adding whole millionths leaves no rounding error.
  const millionths = [record, ...corrections].reduce((sum, { cost }) => sum + Math.round(cost * 1e6), 0);
  const cost = money(millionths / 1e6);
  const known = facts([
    ["Id", code(record.id)],
    ["Admitted", exactTime(record.time)],
    ["Account", accountLink(record.account)],
    ["Key", record.key_id && code(record.key_id)],
    ["End user", record.user],
    ["Request", `${record.method} ${record.path}`.trim()],
    ["Status", record.status > 0 && String(record.status)],
    ["Model", record.model],
    ["Used", usageText(record)],
    ["Basis", row(tag(record.basis), bases[record.basis])],
    ["Cost", corrections.length > 0 ? `${cost}, corrected from ${money(record.cost)}` : cost],
  ]);
  return card("Call", "", known, row(correctButton(record, cost, reload)));
}

/** @param {Call} record */
function chargeTable({ charges = [] }) {
  const rows = charges.map((charge) => [
    accountLink(charge.account),
    charge.meter,
    ...[charge.amount, charge.overage, charge.credit].map((n) => amount(n, charge.money)),
  ]);
  return table(["Account", "Meter", "Amount", "Overage", "From credit"], rows, "None.");
}

/** @param {Call[]} corrections */
function correctionTable(corrections) {
  const rows = corrections.map(({ time, reason, cost, overage, credit }) => [exactTime(time), reason, money(cost), money(overage), money(credit)]);
  return table(["When", "Reason", "Difference", "Overage", "From credit"], rows, "None.");
}

/** @param {URLSearchParams} query */
export function callPage(query) {
  return reloadable(async (reload) => {
    const id = query.get("id");
    if (!id) throw new Error("The link names no call.");
    const { items } = await call("GET /v1/calls", { id });
    const [record, ...corrections] = items;
    return stack(
      summary(record, corrections, reload),
      card("Charges", "before any correction", chargeTable(record)),
      card("Corrections", "", correctionTable(corrections)),
    );
  });
}
