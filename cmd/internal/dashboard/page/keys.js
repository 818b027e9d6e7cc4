// Lists the managed keys.

import { call } from "./api.js";
import { card, code, lines, muted, row, tag } from "./dom.js";
import { time } from "./format.js";
import { choice, field, form } from "./forms.js";
import { createButton, keyButtons, planCell } from "./key-actions.js";
import { accountLink, fragment, go, hideTyped, searchText } from "./links.js";
import { pagedList } from "./list.js";
import { getPolicy, planNames } from "./policy.js";
import { restrictionCell } from "./restrictions.js";

/** @import { Key, KeyQueryInput as Filter, Policy } from "../api-types.js" */

const statuses = /** @type {const} */ (["active", "expired", "revoked"]);

/** @param {Key} key */
function status(key) {
  const isActive = key.status === "active";
  const expiry = key.expires && key.status !== "revoked" && `${isActive ? "until" : "since"} ${time(key.expires)}`;
  return lines([tag(key.status, isActive ? "admitted" : ""), expiry && muted(expiry), key.fault && muted(key.fault)]);
}

/**
 * @param {Filter} filter
 * @param {Policy} policy
 */
function filterForm(filter, policy) {
  const fields = [
    filter.account && choice("Account", "account", [["", "any"], filter.account], filter.account),
    field("Part of the account or name, or the id", { name: "search", value: filter.search ?? "" }),
    choice("Own plan", "plan", [["", "any"], ...planNames(policy)], filter.plan),
    choice("Status", "status", [["", "any"], ...statuses], filter.status),
    choice("Order", "order", [["account", "by account"], ["newest", "newest first"]], filter.order),
  ];
  return form("Filter", fields, ({ search, ...chosen }) => go(fragment("keys", { ...chosen, ...hideTyped(search) })));
}

/** @param {URLSearchParams} query */
export async function keys(query) {
  const policy = await getPolicy();
  /** @type {Filter} */
  const filter = {
    account: query.get("account") ?? undefined,
    search: searchText(query),
    plan: query.get("plan") ?? undefined,
    status: statuses.find((status) => status === query.get("status")),
    order: query.get("order") === "newest" ? "newest" : "account",
  };
  const isFiltered = filter.account || filter.search || filter.plan || filter.status;
  /** @type {import("./list.js").Layout<Key>} */
  const layout = {
    noun: "key",
    headings: ["Key", "Account", "Plan", "Created", "Status", ""],
    cells: (key, reload) => [
      row(code(key.id), key.name),
      accountLink(key.account),
      lines([planCell(key.plan, key.account_plan), restrictionCell(key)]),
      key.created && time(key.created),
      status(key),
      keyButtons(key, policy, reload),
    ],
    ifEmpty: isFiltered ? "No managed key fits this filter." : "There are no managed keys.",
  };
  const list = await pagedList((paging) => call("POST /v1/keys/search", { ...filter, ...paging }), layout);
  const create = createButton(policy, list.reload, filter.account);
  return card("Managed keys", "static keys are in the policy", row(create), filterForm(filter, policy), list.element);
}
