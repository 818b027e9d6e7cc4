// The buttons that make and change managed keys. Each is false unless the token is an admin's.

import { may, post } from "./api.js";
import { row } from "./dom.js";
import { ask, button, choice, field, showDone, timeField } from "./forms.js";
import { planNames } from "./policy.js";
import { showSecret } from "./secrets.js";

/**
 * @typedef {object} Key
 * @property {string} id
 * @property {string} account
 * @property {string} plan
 * @property {string} status
 * @property {string} [fault]
 * @property {string} [name]
 * @property {string} [created]
 * @property {string} [expires]
 * @property {string} [successor]
 */

/** @typedef {import("./policy.js").Policy} Policy */
/** @typedef {import("./caller.js").Reload} Reload */
/** @typedef {import("./forms.js").Values} Values */

/**
 * Asks for a new key, and shows it.
 * @param {string} path
 * @param {Values} values
 */
async function makeKey(path, values) {
  /** @type {Key & {key: string}} */
  const made = await post(path, values);
  showSecret(`The new key ${made.id} of ${made.account}`, made.key);
}

/**
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function createButton(policy, reload, account = "") {
  const open = () => {
    const fields = [
      field("Account", { name: "account", value: account, required: true }),
      choice("Plan", "plan", planNames(policy)),
      field("Name (optional)", { name: "name" }),
      timeField("Expires (optional)", { name: "expires" }),
    ];
    ask({ title: "Create a key", fields, label: "Create", make: (values) => makeKey("/v1/keys", values), reload });
  };
  return may("admin") && button("Create a key", open);
}

/**
 * @param {Key} key
 * @param {Policy} policy
 * @param {Reload} reload
 */
export function keyButtons(key, policy, reload) {
  if (!may("admin") || key.status !== "active") return false;
  const path = `/v1/keys/${key.id}`;
  const name = `key ${key.id} of ${key.account}`;

  const move = () => {
    /** @param {Values} values */
    const make = async ({ plan }) => showDone(`Key ${key.id} is now on the plan ${plan}.`, await post(`${path}/plan`, { plan }));
    ask({ title: `Move ${name}`, fields: [choice("Plan", "plan", planNames(policy), key.plan)], label: "Move", make, reload });
  };
  const rotate = () => {
    const fields = [field("The old key keeps working for, such as 1d, 2h or 0", { name: "grace", value: "1d", required: true })];
    const text = "A new key takes its place, on the same counters.";
    ask({ title: `Rotate ${name}`, text, fields, label: "Rotate", make: (values) => makeKey(`${path}/rotate`, values), reload });
  };
  const revoke = () => {
    const make = async () => showDone(`Key ${key.id} is revoked.`, await post(`${path}/revoke`));
    ask({ title: `Revoke ${name}`, text: "It stops working at once. This cannot be undone.", label: "Revoke", make, reload });
  };
  return row(button("Move", move, name), !key.successor && button("Rotate", rotate, name), button("Revoke", revoke, name));
}
