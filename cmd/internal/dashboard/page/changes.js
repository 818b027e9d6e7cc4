// Shows the audit trail.

import { overrideText } from "./account-actions.js";
import { call } from "./api.js";
import { card, code, details, lines, row } from "./dom.js";
import { plural, time } from "./format.js";
import { subjectLink } from "./links.js";
import { pagedList } from "./list.js";

/** @import { Account, AuditEntry as Entry } from "../api-types.js" */

/** More changed fields than this are folded away. */
const shownFields = 4;
/** The row already shows these, and a key's time of creation is that of its entry. */
const repeatedFields = new Set(["account", "id", "created"]);
/** These say which balance, counter or token an entry is about, so they show though they do not change. */
const namingFields = ["meter", "descriptor", "name"];

/**
 * Lists the single values in some JSON, each under its path.
 * @param {unknown} value
 * @returns {[path: string, text: string][]}
 */
function flatten(value, path = "") {
  if (value === undefined || value === null) return [];
  if (typeof value !== "object") return [[path, String(value)]];
  // A list of one reads better without its number.
  if (Array.isArray(value) && value.length === 1) return flatten(value[0], path);
  return Object.entries(value).flatMap(([name, inner]) => flatten(inner, `${path} ${name}`.trim()));
}

/** @param {string} text */
const readable = (text) => (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(text) ? time(text) : text);

/**
 * Names each raise in an account's record by what it gives. By their places, all would seem to change when one is added.
 * @param {unknown} value
 */
function withRaisesByText(value) {
  const { temporary, earlier_raises = [], ...rest } = /** @type {Partial<Account>} */ (value ?? {});
  if (!temporary) return value;
  const raises = [...earlier_raises, temporary].map((raise) => [`raise ${overrideText(raise)} until`, raise.until]);
  return { ...rest, ...Object.fromEntries(raises) };
}

/** @param {Entry} entry */
function difference(entry) {
  const before = new Map(flatten(withRaisesByText(entry.old)));
  const after = new Map(flatten(withRaisesByText(entry.new)));
  const isRepeated = (/** @type {string} */ path) => path === "account" || (entry.key_id !== undefined && repeatedFields.has(path));
  const paths = [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path) && !isRepeated(path));
  const fields = lines(paths.map((path) => `${path}: ${readable(before.get(path) ?? "none")} → ${readable(after.get(path) ?? "none")}`));
  const names = namingFields.filter((name) => after.has(name) && !paths.includes(name)).map((name) => `${name}: ${after.get(name)}`);
  return lines([...names, paths.length > shownFields ? details(plural(paths.length, "field"), fields) : fields]);
}

/** @param {string} account "" for all. */
export async function changeList(account) {
  /** @type {import("./list.js").Layout<Entry>} */
  const layout = {
    noun: "change",
    headings: ["When", "Who", "What", "Old → new"],
    cells: (entry) => [
      time(entry.at),
      entry.who,
      row(entry.action, !account && subjectLink(entry), entry.key_id && code(entry.key_id)),
      difference(entry),
    ],
    ifEmpty: "No change is on record.",
    pageSize: account ? 10 : 100,
  };
  const list = await pagedList((paging) => call("GET /v1/audit", { account, ...paging }), layout);
  return list.element;
}

export const changes = async () => card("Changes", "newest first", await changeList(""));
