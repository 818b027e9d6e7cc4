// Lists, gives and lifts bans.

import { call, may } from "./api.js";
import { card, row, table } from "./dom.js";
import { time } from "./format.js";
import { ask, button, field, showDone } from "./forms.js";
import { subjectLink } from "./links.js";
import { pagedList } from "./list.js";

/** @typedef {import("./links.js").Subject} Subject */
/** @typedef {import("./caller.js").Reload} Reload */
/** @import { Ban } from "../api-types.js" */

const headings = ["Covers", "Cause", "Since", "Until", ""];

/**
 * @param {Ban} ban
 * @param {Reload} reload
 */
function cells({ account, address, rule, cause, since, until }, reload) {
  const name = account ?? address;
  const change = {
    title: `Lift the bans of ${name}`,
    text: "All of this caller's bans and backoff end, and their offences are forgotten.",
    label: "Lift",
    make: async () => {
      const { warning } = await call("POST /v1/bans/lift", { account, address });
      showDone(`Lifted every ban of ${name}.`, warning);
    },
    reload,
  };
  const lift = may("support") && button("Lift", () => ask(change), `the bans of ${name}`);
  return [rule ? `rule ${rule}` : "every path", cause, since && time(since), time(until), lift];
}

/**
 * @param {Ban[]} bans Of one caller.
 * @param {Reload} reload
 */
export const banTable = (bans, reload) => table(headings, bans.map((ban) => cells(ban, reload)), "No ban is in force.");

/**
 * @param {Subject | undefined} subject Without one, the dialog asks for it.
 * @param {Reload} reload
 */
export function banButton(subject, reload) {
  /** @param {import("./forms.js").Values} values */
  const make = async (values) => {
    const { account, address } = subject ?? values;
    const { until, warning } = await call("POST /v1/bans", { account, address, for: values.for });
    showDone(`${account ?? address} is banned until ${time(until)}.`, warning);
  };
  const open = () => {
    const who = subject ? [] : [field("Account", { name: "account" }), field("or address", { name: "address" })];
    const fields = [...who, field("For, such as 15min, 2h or 7d", { name: "for", value: "1h", required: true })];
    const title = `Ban ${subject?.account ?? subject?.address ?? "a caller"}`;
    ask({ title, text: "Every path that is not exempt answers 403. A longer ban that is in force stays.", fields, label: "Ban", make, reload });
  };
  return may("support") && button(subject ? "Ban" : "Ban a caller", open);
}

export async function bans() {
  /** @type {import("./list.js").Layout<Ban>} */
  const layout = {
    noun: "ban",
    headings: ["Caller", ...headings],
    cells: (ban, reload) => [subjectLink(ban), ...cells(ban, reload)],
    ifEmpty: "Nobody is banned.",
  };
  const list = await pagedList((paging) => call("GET /v1/bans", paging), layout);
  return card("Bans in force", "", row(button("Refresh", list.reload), banButton(undefined, list.reload)), list.element);
}
