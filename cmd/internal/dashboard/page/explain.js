import { post } from "./api.js";
import { card, el, facts, field, form, stack, table, tag } from "./dom.js";
import { count } from "./format.js";
import { showTerms } from "./policy.js";

/**
 * @typedef {object} Explanation
 * @property {string} reason
 * @property {number} [status]
 * @property {string} [detail]
 * @property {string} [address]
 * @property {string} [plan]
 * @property {string} [account]
 * @property {string} [key_id]
 * @property {{name: string, matched: boolean, why: string}[]} rules
 * @property {(import("./policy.js").Terms & {rule?: string, cost: number, held: boolean})[]} charges
 */

/** @param {Explanation} x */
function result(x) {
  const outcome = x.status ? tag(`${x.status} ${x.reason}`, x.status < 400 ? "admitted" : "refused") : tag(x.charges.length > 0 ? "admitted, if its limits have room" : x.reason, "admitted");
  const charges = x.charges.map((c) => [c.rule ? `rule ${c.rule}` : `plan ${x.plan}`, showTerms(c), count(c.cost) + (c.held ? ", settled after the response" : "")]);
  const rules = x.rules.map((rule) => [rule.name, rule.matched ? tag("matches", "admitted") : tag("no"), rule.why]);
  return stack(
    card("Decision", "", facts([["Outcome", outcome], ["Note", x.detail], ["Address", x.address], ["Account", x.account], ["Key", x.key_id], ["Plan", x.plan]])),
    card("Charges", "", table(["To", "Limits", "Cost"], charges, "Nothing would be charged.")),
    rules.length > 0 && card("Rules", "", table(["Rule", "Match", "Why"], rules, "")),
  );
}

export async function explain() {
  const output = stack();
  const fields = [
    field("Method", { name: "method", value: "GET", required: true }),
    field("Path and query", { name: "path", value: "/", required: true }),
    field("API key", { name: "key", type: "password" }),
    field("Peer address", { name: "address", value: "192.0.2.1" }),
    el("label", {}, "Headers, one to a line", el("textarea", { name: "headers", rows: 2, spellcheck: false, placeholder: "x-forwarded-for: 203.0.113.7" })),
  ];
  const ask = form("Explain", fields, output, async ({ headers = "", ...request }) =>
    result(await post("/v1/explain", { ...request, headers: headers.split("\n").filter((line) => line.trim()) })),
  );
  return stack(card("Explain a request", "nothing is charged", ask), output);
}
