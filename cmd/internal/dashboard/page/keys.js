// Lists the managed keys.

import { card, code, lines, muted, row, tag } from "./dom.js";
import { time } from "./format.js";
import { choice, field, form } from "./forms.js";
import { createButton, keyButtons } from "./key-actions.js";
import { accountLink, fragment, go } from "./links.js";
import { pagedList } from "./list.js";
import { getPolicy, planNames } from "./policy.js";

/** @param {import("./key-actions.js").Key} key */
function status(key) {
  const isActive = key.status === "active";
  const expiry = key.expires && key.status !== "revoked" && `${isActive ? "until" : "since"} ${time(key.expires)}`;
  return lines([tag(key.status, isActive ? "admitted" : ""), expiry && muted(expiry), key.fault && muted(key.fault)]);
}

/**
 * @param {import("./api.js").Query} filter
 * @param {import("./policy.js").Policy} policy
 */
function filterForm(filter, policy) {
  const fields = [
    filter.account !== undefined && field("Account", { name: "account", value: filter.account }),
    field("Part of the account or name, or the id", { name: "search", value: filter.search ?? "" }),
    choice("Plan", "plan", [["", "any"], ...planNames(policy)], filter.plan),
    choice("Status", "status", [["", "any"], "active", "expired", "revoked"], filter.status),
    choice("Order", "order", [["account", "by account"], ["newest", "newest first"]], filter.order),
  ];
  return form("Filter", fields, (values) => go(fragment("keys", values)));
}

/** @param {URLSearchParams} query */
export async function keys(query) {
  const policy = await getPolicy();
  const filter = Object.fromEntries(query);
  const isFiltered = Object.keys(filter).some((name) => name !== "order");
  /** @type {import("./list.js").Layout<import("./key-actions.js").Key>} */
  const layout = {
    noun: "key",
    headings: ["Key", "Account", "Plan", "Created", "Status", ""],
    cells: (key, reload) => [
      row(code(key.id), key.name),
      accountLink(key.account),
      key.plan,
      key.created && time(key.created),
      status(key),
      keyButtons(key, policy, reload),
    ],
    ifEmpty: isFiltered ? "No managed key fits this filter." : "There are no managed keys.",
  };
  const list = await pagedList("/v1/keys", filter, layout);
  return card("Managed keys", "static keys are in the policy", row(createButton(policy, list.reload)), filterForm(filter, policy), list.element);
}
