// The buttons that make and change managed keys. Each is false unless the token is an admin's.

import { call, may } from "./api.js";
import { lines, muted, row } from "./dom.js";
import { time } from "./format.js";
import { ask, button, choice, field, showDone, timeField } from "./forms.js";
import { planNames } from "./policy.js";
import { changedRestrictions, restrictionFields } from "./restrictions.js";
import { showSecret } from "./secrets.js";

/** @import { Key, Policy } from "../api-types.js" */
/** @typedef {import("./caller.js").Reload} Reload */
/** @typedef {import("./forms.js").Values} Values */

/**
 * Shows the plan that a key really gets.
 * @param {string} own
 * @param {string | undefined} ofAccount
 */
export const planCell = (own, ofAccount) => (ofAccount && ofAccount !== own ? lines([ofAccount, muted(`the account's; its own is ${own}`)]) : own);

/** @param {Key} key One that was just made. */
function showNewKey({ id, account, key = "", plan, account_plan, expires, warnings = [] }) {
  const terms = `It is on the plan ${account_plan ?? plan}, and ${expires ? `expires at ${time(expires)}` : "does not expire"}.`;
  showSecret(`The new key ${id} of ${account}`, key, [terms, ...warnings]);
}

/**
 * @param {Policy} policy
 * @param {Reload} reload
 * @param {string} [presetAccount]
 * @param {string} [presetPlan] That account's. Without it, a plan must be chosen.
 */
export function createButton(policy, reload, presetAccount = "", presetPlan = "") {
  /** @param {Values} values */
  const make = async (values) => {
    const { account, plan, name, expires } = values;
    showNewKey(await call("POST /v1/keys", { account, plan, name, expires, ...changedRestrictions(values, {}) }));
  };
  const open = () => {
    const fields = [
      field("Account", { name: "account", value: presetAccount, required: true }),
      choice("Plan", "plan", [["", "choose one"], ...planNames(policy)], presetPlan, { required: true }),
      field("Name (optional)", { name: "name" }),
      timeField("Expires (optional)", { name: "expires" }),
      ...restrictionFields({}),
    ];
    ask({ title: "Create a key", fields, label: "Create", make, reload });
  };
  return may("admin") && button("Create a key", open);
}

/**
 * A dialog reads its key again as it opens, since the page may be old.
 * @param {Pick<Key, "account" | "status" | "successor"> & {id?: string}} key
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function keyButtons({ id = "", account, status, successor }, policy, reload) {
  if (!may("admin") || status !== "active") return false;
  const name = `key ${id} of ${account}`;

  const move = async () => {
    const key = await call("GET /v1/keys/{id}", { id });
    /** @param {Values} values */
    const make = async ({ plan }) => {
      const { account_plan, warnings = [] } = await call("POST /v1/keys/{id}/plan", { id, plan });
      showDone(`Key ${id} is ${account_plan ? `still on the plan ${account_plan}` : `now on the plan ${plan}`}.`, ...warnings);
    };
    const text = key.account_plan && `Its account has the plan ${key.account_plan}, which wins. The key's own counts only once that is cleared.`;
    ask({ title: `Move ${name}`, text, fields: [choice("Plan", "plan", planNames(policy), key.plan)], label: "Move", make, reload });
  };
  const restrict = async () => {
    const key = await call("GET /v1/keys/{id}", { id });
    /** @param {Values} values */
    const make = async (values) => {
      const { warnings = [] } = await call("POST /v1/keys/{id}/edit", { id, ...changedRestrictions(values, key) });
      showDone(`The cap and access of key ${id} are set.`, ...warnings);
    };
    const text = "Its cap has a counter of its own. Those of its account and its plan hold too.";
    ask({ title: `Restrict ${name}`, text, fields: restrictionFields(key), label: "Set", make, reload });
  };
  const rotate = async () => {
    const { expires } = await call("GET /v1/keys/{id}", { id });
    /** @param {Values} values */
    const make = async ({ grace }) => showNewKey(await call("POST /v1/keys/{id}/rotate", { id, grace }));
    const fields = [field("The old key keeps working for, such as 1d, 2h or 0", { name: "grace", value: "1d", required: true })];
    const expiry = expires ? ` Like this one, it expires at ${time(expires)}.` : "";
    ask({ title: `Rotate ${name}`, text: `A new key takes its place, with its plan, limits, cap, access and counters.${expiry}`, fields, label: "Rotate", make, reload });
  };
  const revoke = () => {
    const make = async () => {
      await call("POST /v1/keys/{id}/revoke", { id });
      showDone(`Key ${id} is revoked.`);
    };
    ask({ title: `Revoke ${name}`, text: "It stops working at once. This cannot be undone.", label: "Revoke", make, reload });
  };
  return row(button("Move", move, name), button("Restrict", restrict, name), !successor && button("Rotate", rotate, name), button("Revoke", revoke, name));
}
