import { post } from "./api.js";
import { act, button, card, code, el, failure, field, form, muted, notice, row, select, stack, tag } from "./dom.js";
import { time } from "./format.js";
import { pagedTable } from "./pages.js";
import { getPolicy } from "./policy.js";
import { usageLink } from "./usage.js";

/**
 * @typedef {object} Key
 * @property {string} id
 * @property {string} account
 * @property {string} plan
 * @property {string} status
 * @property {string} [fault]
 * @property {string} [name]
 * @property {string} [expires]
 * @property {string} [successor]
 * @property {string} [key] Only when it was just made.
 */

/**
 * @param {Key} key
 * @param {string} [note]
 */
const secret = (key, note = "") =>
  notice("admitted", el("strong", {}, `The new key of ${key.account}`), code(key.key ?? ""), `Copy it now: it is not shown again. ${note}`);

/** @param {URLSearchParams} query */
export async function keys(query) {
  const plans = (await getPolicy()).plans.map((plan) => plan.name);
  const [output, list] = [stack(), stack()];

  /**
   * A list that fails to load must not hide a new key, so load never throws.
   * @type {(path: string, body: object) => Promise<Key>}
   */
  const change = (path, body) => post(path, body).finally(load);

  /** @param {Key} key */
  const planChoice = (key) => {
    const choice = select([...new Set([...plans, key.plan])], key.plan, { ariaLabel: `Plan of key ${key.id}` });
    choice.onchange = () =>
      act(choice, output, async () => {
        // An arrow key alone changes the choice.
        if (!confirm(`Move key ${key.id} of ${key.account} to the plan ${choice.value}?`)) {
          choice.value = key.plan;
          return;
        }
        const { plan } = await change(`/v1/keys/${key.id}/plan`, { plan: choice.value });
        return notice("admitted", `Key ${key.id} is now on the plan ${plan}.`);
      });
    return choice;
  };

  /** @param {Key} key */
  const rotate = async (key) => {
    const grace = prompt(`How long should key ${key.id} keep working beside the new one? Such as 1d, 2h or 0.`, "1d")?.trim();
    if (grace) return secret(await change(`/v1/keys/${key.id}/rotate`, { grace }), `It replaces key ${key.id}.`);
  };

  /** @param {Key} key */
  const revoke = async (key) => {
    if (!confirm(`Revoke key ${key.id} of ${key.account}? This cannot be undone.`)) return;
    await change(`/v1/keys/${key.id}/revoke`, {});
    return notice("admitted", `Key ${key.id} is revoked.`);
  };

  /** @param {Key} key */
  const cells = (key) => {
    const active = key.status === "active";
    return [
      row(code(key.id), key.name),
      usageLink(`account:${key.account}`),
      active ? planChoice(key) : key.plan,
      row(tag(key.status, active ? "admitted" : ""), active && key.expires && muted(`until ${time(key.expires)}`), key.fault && muted(key.fault)),
      active && row(!key.successor && button("Rotate", output, () => rotate(key)), button("Revoke", output, () => revoke(key))),
    ];
  };

  const account = query.get("account") ?? "";
  const layout = { headings: ["Key", "Account", "Plan", "Status", ""], cells, ifEmpty: "There are no managed keys." };
  const load = async () => list.replaceChildren(await pagedTable("/v1/keys", { account }, layout).catch(failure));
  await load();

  const fields = [
    field("Account", { name: "account", required: true }),
    el("label", {}, "Plan", select(plans, undefined, { name: "plan" })),
    field("Name (optional)", { name: "name" }),
    field("Expires (optional)", { name: "expires", type: "date" }),
  ];
  const create = form("Create", fields, output, async (values) => secret(await change("/v1/keys", values)));
  const filter = form("Filter", [field("Only the account", { name: "only", value: account })], output, async ({ only = "" }) =>
    location.assign(`#keys?${new URLSearchParams({ account: only })}`),
  );
  return stack(card("Create a key", "", create), output, card("Managed keys", "static keys are in the policy", filter, list));
}
