// The page of one account.

import { creditButton, planButton, raiseButtons, suspensionButton } from "./account-actions.js";
import { get } from "./api.js";
import { banButton, banTable } from "./bans.js";
import { asOfNow, reloadable, resetButton, verdict } from "./caller.js";
import { changeList } from "./changes.js";
import { dailyUsage } from "./daily.js";
import { card, code, el, facts, failure, lines, muted, notice, row, stack, table, tag } from "./dom.js";
import { amount, count, time } from "./format.js";
import { button } from "./forms.js";
import { createButton, keyButtons } from "./key-actions.js";
import { limitTable, obstacles, spentLimits } from "./limits.js";
import { accountLink, fragment } from "./links.js";
import { getPolicy } from "./policy.js";

/**
 * @typedef {object} Account
 * @property {string} account
 * @property {string} [plan]
 * @property {string} [limits]
 * @property {string} [rules]
 * @property {{limits?: string, rules?: string, until: string}} [temporary]
 * @property {string} [renews]
 * @property {string} [parent]
 * @property {string} [suspended] The reason.
 */

/**
 * @typedef {object} AccountKey
 * @property {string} [id]
 * @property {string} [name]
 * @property {string} source
 * @property {string} status
 * @property {string} plan
 * @property {string} [warning]
 * @property {import("./limits.js").Limit[]} [own_limits] Those that the account's usage does not show.
 */

/** @typedef {{at: string, count: number, reason: string, status: number, limit?: string, key_id?: string, detail?: string}} Refusal */
/** @typedef {{meter: string, added: number, used: number, left: number, money?: boolean}} Balance */

/**
 * @typedef {object} AccountPage
 * @property {Account} record
 * @property {import("./limits.js").Usage} [usage]
 * @property {AccountKey[]} keys
 * @property {string[]} children
 * @property {Balance[]} credit
 * @property {import("./bans.js").Ban[]} bans
 * @property {Refusal[]} refusals
 * @property {string[]} [warnings]
 */

/** @typedef {import("./policy.js").Policy} Policy */
/** @typedef {import("./caller.js").Reload} Reload */

/** @param {AccountKey} key */
const keyName = (key) => `Key ${key.id}${key.name ? ` (${key.name})` : ""}`;

/** @param {AccountPage} page */
function whyRefused({ record, usage, keys, refusals }) {
  const ofAccount = obstacles(usage ?? { limits: [], suspended: record.suspended });
  const ofKeys = keys.flatMap((key) => spentLimits(key.own_limits ?? []).map((sentence) => `${keyName(key)}: ${sentence}`));
  // A limit by address, or by a value in the request, shows only through its refusals.
  const [latest] = refusals;
  return verdict([...ofAccount, ...ofKeys], latest && `The latest refusal was at ${time(latest.at)}: ${latest.detail ?? latest.reason}`);
}

/** @param {{limits?: string, rules?: string}} overrides */
const overrideText = ({ limits, rules }) => [limits, rules].filter(Boolean).join(" ").replaceAll(/["{}]/g, "");

/**
 * @param {AccountPage} page
 * @param {Policy} policy
 * @param {Reload} reload
 */
function summary(page, policy, reload) {
  const { record, usage, children } = page;
  const subject = { account: record.account };
  const known = facts([
    ["Plan", usage?.plan ?? record.plan],
    ["Own limits", overrideText(record)],
    ["Raise", record.temporary && `${overrideText(record.temporary)}, until ${time(record.temporary.until)}`],
    ["Renews", record.renews],
    ["Parent", record.parent && accountLink(record.parent)],
    ["Accounts below it", children.length > 0 && row(...children.map(accountLink))],
  ]);
  const actions = row(
    button("Refresh", reload),
    ...raiseButtons(record, policy, reload),
    resetButton(subject, reload),
    planButton(record, policy, reload),
    creditButton(record, policy, reload),
    banButton(subject, reload),
    suspensionButton(record, reload),
  );
  const warnings = (page.warnings ?? []).map((warning) => notice("bad", warning));
  return card(record.account, asOfNow(), whyRefused(page), ...warnings, known, actions);
}

/** @param {AccountPage} page */
function limits({ usage, keys }) {
  const ofKeys = keys.flatMap((key) => (key.own_limits?.length ? [el("h3", {}, `${keyName(key)} also has`), limitTable(key.own_limits)] : []));
  return card("Limits", "", usage ? limitTable(usage.limits, usage.slots) : muted("No plan is known for this account."), ...ofKeys);
}

/** @param {Refusal[]} refusals */
function latestRefusals(refusals) {
  const rows = refusals.map((refusal) => [
    time(refusal.at),
    count(refusal.count),
    row(tag(`${refusal.status} ${refusal.reason}`, "refused"), refusal.limit && code(refusal.limit)),
    refusal.key_id && code(refusal.key_id),
    refusal.detail,
  ]);
  return card("Latest refusals", "of the last day", table(["Last at", "Requests", "Cause", "Key", "The caller was told"], rows, "None."));
}

/** @param {Balance[]} balances */
function credit(balances) {
  const rows = balances.map(({ meter, added, used, left, money }) => [meter, amount(added, money), amount(used, money), amount(left, money)]);
  return card("Credit", "", table(["Meter", "Added", "Used", "Left"], rows, "It has no credit."));
}

/**
 * @param {AccountPage} page
 * @param {Policy} policy
 * @param {Reload} reload
 */
function keys({ record, keys }, policy, reload) {
  const { account } = record;
  const rows = keys.map(({ id = "", ...key }) => [
    row(id && code(id), key.name),
    key.source,
    lines([key.plan, key.warning && muted(key.warning)]),
    tag(key.status, key.status === "active" ? "admitted" : ""),
    key.source === "managed" && keyButtons({ ...key, id, account }, policy, reload),
  ]);
  const all = el("a", { href: fragment("keys", { account }) }, "All its managed keys");
  return card("Keys", all, table(["Key", "Source", "Plan", "Status", ""], rows, "It has no keys."), row(createButton(policy, reload, account)));
}

/** @param {URLSearchParams} query */
export function account(query) {
  const name = query.get("account") ?? "";
  return reloadable(async (reload) => {
    /** @type {[AccountPage, Policy]} */
    const [page, policy] = await Promise.all([get("/v1/accounts/show", { account: name }), getPolicy()]);
    const [daily, changes] = await Promise.all([dailyUsage(name, policy).catch(failure), changeList(name).catch(failure)]);
    return stack(
      summary(page, policy, reload),
      limits(page),
      latestRefusals(page.refusals),
      card("Bans", "", banTable(page.bans, reload)),
      credit(page.credit),
      card("Usage by day", "the last 30 days, in UTC", daily),
      keys(page, policy, reload),
      card("Changes", "newest first", changes),
    );
  });
}
