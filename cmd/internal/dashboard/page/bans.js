import { post } from "./api.js";
import { button, card, field, form, notice, stack } from "./dom.js";
import { time } from "./format.js";
import { pagedTable } from "./pages.js";
import { subjectFields, usageLink } from "./usage.js";

/** @typedef {{account?: string, address?: string, rule?: string, until: string, by_operator: boolean}} Ban */

export async function bans() {
  const [output, list] = [stack(), stack()];
  /** @param {Ban} ban */
  const cells = ({ account, address, rule, until, by_operator }) => [
    usageLink(account ? `account:${account}` : (address ?? "unknown")),
    rule ? `rule ${rule}` : "every path",
    by_operator ? "an operator" : "the policy",
    time(until),
    button("Lift", output, () => change("/v1/bans/lift", { account, address }, `Lifted every ban of ${account ?? address}.`)),
  ];
  const load = async () =>
    list.replaceChildren(await pagedTable("/v1/bans", {}, { headings: ["Caller", "From", "By", "Until", ""], cells, ifEmpty: "Nobody is banned." }));
  /** @type {(path: string, body: object, done: string) => Promise<Node>} */
  const change = async (path, body, done) => {
    /** @type {{warning?: string}} */
    const { warning } = await post(path, body);
    await load();
    return notice(warning ? "bad" : "admitted", `${done} ${warning ?? ""}`);
  };
  await load();
  const fields = [...subjectFields(), field("For", { name: "for", value: "1h", required: true })];
  const add = form("Ban", fields, output, (values) => change("/v1/bans", values, `Banned ${values.account ?? values.address} for ${values.for}.`));
  return stack(card("Ban a caller", "", add), output, card("Bans in force", "", list));
}
