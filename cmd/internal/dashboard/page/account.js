// The page of one account.

import { creditButton, endRaiseButton, overrideText, planButton, priceFactorButton, raiseButton, restrictButton, suspensionButton } from "./account-actions.js";
import { call } from "./api.js";
import { banButton, banTable } from "./bans.js";
import { asOfNow, reloadable, resetButton } from "./caller.js";
import { callList } from "./calls.js";
import { changeList } from "./changes.js";
import { dailyUsage } from "./daily.js";
import { card, code, el, facts, failure, lines, muted, notice, row, stack, table, tag } from "./dom.js";
import { amount, count, time } from "./format.js";
import { button } from "./forms.js";
import { createButton, keyButtons, planCell } from "./key-actions.js";
import { limitTable } from "./limits.js";
import { accountLink, fragment } from "./links.js";
import { getPolicy } from "./policy.js";
import { plain, restrictionCell } from "./restrictions.js";
import { keyName, verdict } from "./verdict.js";

/** @import { AccountPage, Balance, Policy, Refusal } from "../api-types.js" */
/** @typedef {import("./caller.js").Reload} Reload */

/**
 * Names the plans of an account that has none of its own.
 * @param {AccountPage} page
 */
function plansOfKeys({ keys, usage }) {
  const plans = new Set(keys.filter((key) => key.status === "active").map((key) => key.plan));
  return plans.size > 1 ? `each key's own: ${[...plans].join(", ")}` : usage?.plan;
}

/**
 * Lists the raises in force, oldest first.
 * @param {AccountPage} page
 * @param {Reload} reload
 */
function raises({ record, usage }, reload) {
  const { account, earlier_raises = [], temporary } = record;
  if (!temporary) return undefined;
  const all = [...earlier_raises, temporary];
  const rows = all.map((raise) => row(`${overrideText(raise)}, until ${time(raise.until ?? "")}`, endRaiseButton(account, raise, usage?.limits ?? [], reload)));
  return stack(...rows, all.length > 1 && muted("Where two have a limit of the same period, the later one counts while it lasts."));
}

/**
 * @param {AccountPage} page
 * @param {Policy} policy
 * @param {Reload} reload
 */
function summary(page, policy, reload) {
  const { record, children } = page;
  const subject = { account: record.account };
  const known = facts([
    ["Plan", record.plan ?? plansOfKeys(page)],
    ["Own limits", overrideText(record)],
    [record.earlier_raises ? "Raises" : "Raise", raises(page, reload)],
    ["Cap", plain(record.cap)],
    ["May call only", plain(record.allow)],
    ["Price factor", record.price_factor],
    ["Weight", record.weight],
    ["Renews", record.renews],
    ["Parent", record.parent && accountLink(record.parent)],
    ["Accounts below it", children.length > 0 && row(...children.map(accountLink))],
  ]);
  const actions = row(
    button("Refresh", reload),
    raiseButton(record, policy, reload),
    resetButton(subject, reload),
    planButton(record, policy, reload),
    restrictButton(record, reload),
    priceFactorButton(record, policy, reload),
    creditButton(record, policy, reload),
    banButton(subject, reload),
    suspensionButton(record, reload),
  );
  const warnings = (page.warnings ?? []).map((warning) => notice("bad", warning));
  return card(record.account, asOfNow(), verdict(page.obstacles ?? [], page.keys, page.refusals[0]), ...warnings, known, actions);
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
  const rows = balances.map(({ meter, added, used, lapsed = 0, lapsing = [], left, money }) => [
    money ? "Wallet" : meter,
    amount(added, money),
    lines([amount(used, money), lapsed > 0 && muted(`and ${amount(lapsed, money)} lapsed`)]),
    lines([amount(left, money), ...lapsing.map((part) => muted(`${amount(part.amount, money)} of it lapses at ${time(part.expires)}`))]),
  ]);
  return card("Credit", "", table(["Balance", "Added", "Used", "Left"], rows, "It has no credit."));
}

/**
 * @param {AccountPage} page
 * @param {Policy} policy
 * @param {Reload} reload
 */
function keys({ record, keys, usage }, policy, reload) {
  const { account } = record;
  const rows = keys.map(({ id = "", ...key }) => [
    row(id && code(id), key.name),
    key.source,
    lines([planCell(key.plan, record.plan), restrictionCell(key), key.warning && muted(key.warning)]),
    tag(key.status, key.status === "active" ? "admitted" : ""),
    key.source === "managed" && keyButtons({ id, account, status: key.status }, policy, reload),
  ]);
  const all = el("a", { href: fragment("keys", { account }) }, "All its managed keys");
  const create = createButton(policy, reload, account, record.plan ?? usage?.plan);
  return card("Keys", all, table(["Key", "Source", "Plan", "Status", ""], rows, "It has no keys."), row(create));
}

/** @param {URLSearchParams} query */
export function account(query) {
  const name = query.get("account") ?? "";
  return reloadable(async (reload) => {
    const [page, policy] = await Promise.all([call("GET /v1/accounts/show", { account: name }), getPolicy()]);
    const [daily, calls, changes] = await Promise.all([
      dailyUsage(name, page.keeps_days, policy).catch(failure),
      page.has_books && callList(name).catch(failure),
      page.has_books ? changeList(name).catch(failure) : muted("Without books, changes are only in the server's log."),
    ]);
    return stack(
      summary(page, policy, reload),
      limits(page),
      latestRefusals(page.refusals),
      card("Bans", "", banTable(page.bans, reload)),
      credit(page.credit),
      card("Usage by day", "the last 30 days, in UTC", daily),
      calls && card("Calls", "newest first", calls),
      keys(page, policy, reload),
      card("Changes", "newest first", changes),
    );
  });
}
