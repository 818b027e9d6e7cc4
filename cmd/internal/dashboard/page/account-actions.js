// The buttons that change an account. Each is false where the token may not use it.

import { may, post } from "./api.js";
import { amount, time } from "./format.js";
import { ask, button, choice, field, showDone, timeField } from "./forms.js";
import { meters, planNames } from "./policy.js";

/** @typedef {import("./account.js").Account} Account */
/** @typedef {import("./policy.js").Policy} Policy */
/** @typedef {import("./caller.js").Reload} Reload */
/** @typedef {import("./forms.js").Values} Values */

/**
 * @param {Account} record
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function planButton({ account, plan }, policy, reload) {
  /** @param {Values} values */
  const make = async ({ plan = "" }) => {
    const done = plan ? `${account} is now on the plan ${plan}.` : `Each key of ${account} is now on its own plan.`;
    showDone(done, await post("/v1/accounts/set", { account, plan }));
  };
  const open = () => {
    const fields = [choice("Plan", "plan", [["", "each key's own"], ...planNames(policy)], plan)];
    ask({ title: `Change the plan of ${account}`, text: "What it has used so far stays counted.", fields, label: "Change", make, reload });
  };
  return may("admin") && button("Change plan", open);
}

/**
 * Returns the limits by rule that a new raise must keep, as the API replaces them all at once.
 * @param {string | undefined} text
 * @returns {Record<string, string | string[]>}
 */
function raisedRules(text) {
  try {
    return JSON.parse(text ?? "{}");
  } catch {
    throw new Error(`The raise in force was written in YAML, so it cannot be added to here: ${text}`);
  }
}

/**
 * @param {Account} record
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function raiseButtons(record, policy, reload) {
  const { account, temporary } = record;
  /** @param {Values} values */
  const raise = async ({ rule, limits, until }) => {
    const rates = limits.split(/,\s+/);
    const edit = rule ? { rules: { ...raisedRules(temporary?.rules), [rule]: rates } } : { limits: rates };
    showDone(`${account} has ${limits} until ${time(until)}.`, await post("/v1/accounts/set", { account, until, ...edit }));
  };
  const openRaise = () => {
    const fields = [
      choice("Limits of", "rule", meters(policy)),
      field("New limits", { name: "limits", required: true, placeholder: "5000/day, 20/s" }),
      timeField("Until", { name: "until", required: true }),
    ];
    const text = `Each replaces the limit of its period until that time.${temporary ? " The raise in force then ends too." : ""}`;
    ask({ title: `Raise the limits of ${account}`, text, fields, label: "Raise", make: raise, reload });
  };
  // Setting the lasting limits again drops the temporary ones.
  const lasting = { account, limits: record.limits ?? "", rules: record.rules ?? "" };
  const endRaise = async () => showDone(`The raise of ${account} has ended.`, await post("/v1/accounts/set", lasting));
  const openEnd = () => ask({ title: `End the raise of ${account}`, label: "End it", make: endRaise, reload });
  return [may("support") && button("Raise limits", openRaise), may("admin") && temporary && button("End raise", openEnd)];
}

/**
 * @param {Account} record
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function creditButton({ account }, policy, reload) {
  /** @param {Values} values */
  const make = async (values) => {
    /** @type {import("./account.js").Balance & {repeated: boolean, warning?: string}} */
    const balance = await post("/v1/credit", { account, ...values });
    const done = balance.repeated ? "Nothing was added, as that reference was used before." : "The credit is added.";
    showDone(`${done} ${account} has ${amount(balance.left, balance.money)} left.`, balance);
  };
  const open = () => {
    const fields = [
      choice("For", "rule", meters(policy, (limit) => limit.beyond === "credit")),
      field("Amount; a negative one corrects", { name: "amount", required: true }),
      field("Reference, such as an invoice's number", { name: "id", required: true }),
    ];
    ask({ title: `Add credit for ${account}`, text: "A reference counts once, so it is safe to try again.", fields, label: "Add", make, reload });
  };
  return may("admin") && button("Add credit", open);
}

/**
 * @param {Account} record
 * @param {Reload} reload
 */
export function suspensionButton({ account, suspended }, reload) {
  if (!may("admin")) return false;
  if (suspended) {
    const make = async () => showDone(`${account} is resumed.`, await post("/v1/accounts/resume", { account }));
    return button("Resume", () => ask({ title: `Resume ${account}`, label: "Resume", make, reload }));
  }
  /** @param {Values} values */
  const make = async ({ reason }) => showDone(`${account} is suspended.`, await post("/v1/accounts/suspend", { account, reason }));
  return button("Suspend", () => {
    const fields = [field("Reason, which its callers are told", { name: "reason", required: true })];
    ask({ title: `Suspend ${account}`, text: "Its requests get 402, as do those of the accounts below it.", fields, label: "Suspend", make, reload });
  });
}
