// Answers "why am I refused?", with what the gate says it would do now.

import { lines, notice, row, tag } from "./dom.js";
import { plural, time } from "./format.js";

/** @import { AccountKey, Obstacle, Refusal } from "../api-types.js" */

/** More keys than this are counted, and not named. */
const namedKeys = 3;

/** @param {Pick<AccountKey, "id" | "name">} key */
export const keyName = (key) => `Key ${key.id}${key.name ? ` (${key.name})` : ""}`;

/**
 * Says which requests an obstacle refuses. It is "" for all.
 * @param {Obstacle} obstacle
 * @param {AccountKey[]} keys
 */
function scope({ key_ids = [], rule, model, only_large }, keys) {
  const names = key_ids.map((id) => keyName(keys.find((key) => key.id === id) ?? { id }));
  const parts = [
    names.length > namedKeys ? plural(names.length, "key") : names.join(", "),
    rule && `under the rule ${rule}`,
    model && `for ${model}`,
    only_large && "a request as large as the last one refused",
  ];
  const text = parts.filter(Boolean).join(", ");
  return text && `${text[0].toUpperCase()}${text.slice(1)}: `;
}

/**
 * @param {Obstacle[]} obstacles
 * @param {AccountKey[]} keys
 * @param {Refusal} [latest]
 */
export function verdict(obstacles, keys = [], latest) {
  const reasons = obstacles.map((obstacle) => row(tag(String(obstacle.status), "refused"), scope(obstacle, keys) + obstacle.detail));
  // Keys that have ended stay on record for good, so they alone do not put an account in trouble.
  const onlyOldKeys = keys.some((key) => key.status === "active") && obstacles.every((obstacle) => obstacle.reason === "unauthenticated");
  const isAdmitted = obstacles.length === 0 || onlyOldKeys;
  // Only a request can say whether it is allowed.
  const ifAllowed = latest?.reason === "forbidden" ? ", if what it calls is allowed" : "";
  const admitted = `A small request${obstacles.length > 0 ? " with an active key" : ""} would be admitted now${ifAllowed}.`;
  // A limit by address, or by a value in the request, shows only through its refusals.
  const note = latest && `The latest refusal was at ${time(latest.at)}: ${latest.detail ?? latest.reason}`;
  return notice(isAdmitted ? "admitted" : "refused", lines([...reasons, isAdmitted && admitted, note]));
}
