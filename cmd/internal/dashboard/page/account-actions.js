// The buttons that change an account. Each is false where the token may not use it.

import { call, may } from "./api.js";
import { amount, time } from "./format.js";
import { ask, button, choice, field, showDone, timeField } from "./forms.js";
import { hasLimit, meters, planNames } from "./policy.js";
import { changedRestrictions, restrictionFields } from "./restrictions.js";

/** @import { Account, ChangedAccount, Limit, Policy, PolicyLimit, Temporary } from "../api-types.js" */
/** @typedef {import("./caller.js").Reload} Reload */
/** @typedef {import("./forms.js").Values} Values */

/**
 * @param {string} done
 * @param {ChangedAccount} answer
 */
const showChanged = (done, { raised = [], warnings = [] }) => showDone([done, ...raised].join(" "), ...warnings);

/** @param {Pick<Temporary, "limits" | "rules">} overrides */
export const overrideText = ({ limits, rules }) => [limits, rules].filter(Boolean).join(" ").replaceAll(/["{}]/g, "");

/**
 * @param {Account} record
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function planButton({ account, plan }, policy, reload) {
  /** @param {Values} values */
  const make = async ({ plan = "" }) => {
    const done = plan ? `${account} is now on the plan ${plan}.` : `Each key of ${account} is now on its own plan.`;
    showChanged(done, await call("POST /v1/accounts/set", { account, plan }));
  };
  const open = () => {
    const fields = [choice("Plan", "plan", [["", "each key's own"], ...planNames(policy)], plan)];
    ask({ title: `Change the plan of ${account}`, text: "What it has used so far stays counted.", fields, label: "Change", make, reload });
  };
  return may("admin") && button("Change plan", open);
}

/**
 * @param {Account} record
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function priceFactorButton({ account, price_factor: current = "" }, policy, reload) {
  /** @param {Values} values */
  const make = async ({ factor = "" }) => {
    const done = factor ? `Calls of ${account} now cost ${factor} times their price.` : `${account} now has the price factor of its plan.`;
    showChanged(done, await call("POST /v1/accounts/set", { account, price_factor: factor }));
  };
  const open = () => {
    const fields = [field("Price factor, such as 1.2; empty for the plan's", { name: "factor", value: current })];
    const text = "It multiplies what each of its calls to a model costs, from now on.";
    ask({ title: `Change the prices of ${account}`, text, fields, label: "Change", make, reload });
  };
  return may("admin") && policy.prices !== undefined && button("Change prices", open);
}

/**
 * @param {Account} record
 * @param {Reload} reload
 */
export function restrictButton(record, reload) {
  const { account } = record;
  /** @param {Values} values */
  const make = async (values) => {
    const answer = await call("POST /v1/accounts/set", { account, ...changedRestrictions(values, record) });
    showChanged(`The cap and access of ${account} are set.`, answer);
  };
  const text = "They hold for all of its keys together. A cap adds to no allowance, and is money if it is a decimal.";
  const open = () => ask({ title: `Cap and access of ${account}`, text, fields: restrictionFields(record), label: "Set", make, reload });
  return may("admin") && button("Cap and access", open);
}

/**
 * Says whether a limit stands for money, so that only an admin may raise or reset it.
 * @param {{money?: boolean, beyond?: string}} limit
 */
export const isPaid = (limit) => Boolean(limit.money || limit.beyond);

/**
 * Splits a list of rates at its commas, but not within a number such as 5,000.
 * @param {string} text
 */
const splitRates = (text) => text.split(/(?<!\d),|,(?!\d)/).map((rate) => rate.trim()).filter(Boolean);

/** @type {[value: string, text: string][]} */
const beyondChoices = [["", "choose only if it is an allowance"], ["credit", "draw on credit"], ["overage", "bill as overage"], ["refuse", "refuse"]];

/**
 * @param {Account} record
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function raiseButton({ account }, policy, reload) {
  /** @param {PolicyLimit} limit */
  const mayRaise = (limit) => may("admin") || !isPaid(limit);
  /** @param {Values} values */
  const make = async ({ rule, limits, beyond, until }) => {
    const rates = splitRates(limits).map((rate) => (beyond ? { rate, beyond } : rate));
    if (rates.length === 0) throw new Error("Give a limit, such as 5000/day.");
    const answer = await call("POST /v1/accounts/set", rule ? { account, until, rules: { [rule]: rates } } : { account, until, limits: rates });
    showChanged(`The limits of ${account} are set until ${time(until)}.`, answer);
  };
  const open = () => {
    const fields = [
      choice("Limits of", "rule", meters(policy, mayRaise)),
      field("New limits", { name: "limits", required: true, placeholder: "5000/day, 20/s" }),
      may("admin") && hasLimit(policy, (limit) => Boolean(limit.beyond)) && choice("Beyond the limit", "beyond", beyondChoices),
      timeField("Until", { name: "until", required: true }),
    ];
    const text = "Until then, each replaces the limit of its period, or is one more limit if there is none. Other raises keep their own ends.";
    ask({ title: `Raise the limits of ${account}`, text, fields, label: "Raise", make, reload });
  };
  return may("support") && button("Raise limits", open);
}

/**
 * @param {string} account
 * @param {Temporary} raise
 * @param {Limit[]} inForce The account's limits.
 * @param {Reload} reload
 */
export function endRaiseButton(account, raise, inForce, reload) {
  const mayBePaid = !raise.unpaid_only && inForce.some(isPaid);
  const limits = overrideText(raise);
  const make = async () => showChanged(`The raise ${limits} has ended.`, await call("POST /v1/accounts/end-raise", { account, raise }));
  const open = () => ask({ title: `End a raise of ${account}`, text: `Only ${limits} ends.`, label: "End it", make, reload });
  return may(mayBePaid ? "admin" : "support") && button("End raise", open, limits);
}

/**
 * Lists the balances that credit can go to, as options of a choice. All money is one.
 * @param {Policy} policy
 * @returns {[value: string, text: string][]}
 */
function balances(policy) {
  /** @param {PolicyLimit} limit */
  const drawsUnits = (limit) => Boolean(limit.beyond) && !limit.money;
  if (!hasLimit(policy, (limit) => Boolean(limit.beyond && limit.money))) return meters(policy, drawsUnits);
  return [["wallet", "the wallet"], ...(hasLimit(policy, drawsUnits) ? meters(policy, drawsUnits) : [])];
}

/**
 * @param {Account} record
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function creditButton({ account }, policy, reload) {
  /** @param {Values} values */
  const make = async ({ rule, amount: added, id, expires }) => {
    const balance = await call("POST /v1/credit", { account, rule, amount: added, id, expires });
    const done = balance.repeated ? "Nothing was added, as that reference was used before." : "The credit is added.";
    showDone(`${done} ${account} has ${amount(balance.left, balance.money)} left ${balance.money ? "in its wallet" : `under ${balance.meter}`}.`, balance.warning);
  };
  const open = () => {
    const fields = [
      choice("For", "rule", balances(policy)),
      field("Amount; a negative one corrects", { name: "amount", required: true }),
      field("Reference, such as an invoice's number", { name: "id", required: true }),
      timeField("What is left of it lapses (optional)", { name: "expires" }),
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
    const make = async () => showChanged(`${account} is resumed.`, await call("POST /v1/accounts/resume", { account }));
    return button("Resume", () => ask({ title: `Resume ${account}`, label: "Resume", make, reload }));
  }
  /** @param {Values} values */
  const make = async ({ reason }) => showChanged(`${account} is suspended.`, await call("POST /v1/accounts/suspend", { account, reason }));
  return button("Suspend", () => {
    const fields = [field("Reason, which its callers are told", { name: "reason", required: true })];
    ask({ title: `Suspend ${account}`, text: "Its requests get 402, as do those of the accounts below it.", fields, label: "Suspend", make, reload });
  });
}
