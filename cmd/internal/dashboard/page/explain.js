// Shows how a request would be decided now.

import { call } from "./api.js";
import { card, details, el, facts, lines, stack, table, tag } from "./dom.js";
import { amount } from "./format.js";
import { field, form } from "./forms.js";
import { accountLink } from "./links.js";
import { showAllow, showTerms } from "./policy.js";
import { focusOn } from "./redraw.js";

/** @import { ExplainedCharge as Charge, Explanation } from "../api-types.js" */

/** A cost in money comes in millionths. */
const million = 1_000_000;

/** @param {Explanation} explanation */
function outcome({ status, reason }) {
  if (!status) return tag(reason, "admitted");
  return tag(`${status} ${reason}`, status < 400 ? "admitted" : "refused");
}

/**
 * Folds away the technical cause, which follows the last sentence in brackets.
 * @param {string} detail
 */
function note(detail) {
  const parts = detail.match(/^(.*?\.) \((.*)\)$/s);
  return parts ? lines([parts[1], details("Technical cause", parts[2])]) : detail;
}

/** @param {Charge} charge */
function chargeCells(charge) {
  const isMoney = charge.limits.some((limit) => limit.money);
  const cost = amount(isMoney ? charge.cost / million : charge.cost, isMoney);
  const withoutRule = charge.cap_of ? `the ${charge.cap_of}'s cap` : "the plan";
  return [
    (charge.rule ? `rule ${charge.rule}` : withoutRule) + (charge.parent ? ` of ${charge.parent}` : ""),
    showTerms(charge),
    cost + (charge.held ? ", settled after the response" : ""),
  ];
}

/** @param {Explanation} explanation */
function result(explanation) {
  const { detail, address, account, key_id, plan, charges, rules, allows = [] } = explanation;
  const decision = facts([
    ["Outcome", outcome(explanation)],
    ["Why", detail && note(detail)],
    ["Address", address],
    ["Account", account && accountLink(account)],
    ["Key", key_id],
    ["Plan", plan],
  ]);
  const verdicts = rules.map((rule) => [rule.name, rule.matched ? tag("matches", "admitted") : tag("no"), rule.why]);
  const levels = allows.map((allow) => [allow.parent ? `the parent account ${allow.parent}` : `the ${allow.of}`, showAllow(allow)]);
  return stack(
    card("Decision", "with the counters and bans as they are now", decision),
    allows.length > 0 && card("Access", "a request must be inside each", table(["Set by", "Allows"], levels, "")),
    card("Charges", "", table(["To", "Limits", "Cost"], charges.map(chargeCells), "Nothing would be charged.")),
    rules.length > 0 && card("Rules", "", table(["Rule", "Match", "Why"], verdicts, "")),
  );
}

export async function explain() {
  const output = stack();
  const headerLines = el("textarea", { name: "headers", rows: 2, spellcheck: false, placeholder: "x-forwarded-for: 203.0.113.7" });
  const fields = [
    field("Method", { name: "method", value: "GET", required: true }),
    field("Path and query", { name: "path", value: "/", required: true }),
    field("API key", { name: "key", type: "password" }),
    field("Peer address", { name: "address", value: "192.0.2.1" }),
    el("label", {}, "Headers, one to a line", headerLines),
    el("label", {}, "Body, where the model matters", el("textarea", { name: "body", rows: 2, spellcheck: false, placeholder: '{"model": "small"}' })),
  ];
  const question = form("Explain", fields, async ({ method, path, key, address, body, headers = "" }) => {
    // An earlier answer must not stand if this call fails.
    output.replaceChildren();
    const filledLines = headers.split("\n").filter((line) => line.trim());
    output.append(result(await call("POST /v1/explain", { method, path, key, address, body, headers: filledLines })));
    focusOn(output);
    output.querySelector("section")?.scrollIntoView({ block: "nearest" });
  });
  return stack(card("Explain a request", "nothing is charged", question), output);
}
