// Shows and changes the cap and the allow of an account or a key.

import { lines } from "./dom.js";
import { field } from "./forms.js";

/** @typedef {{cap?: string, allow?: string}} Restrictions */
/** @typedef {import("./forms.js").Values} Values */

/**
 * Takes the quotes and the outer brackets off a value in YAML or JSON.
 * @param {string} text
 */
export const plain = (text = "") => text.replaceAll(/"([:,])/g, "$1 ").replaceAll('"', "").replace(/^[[{](.*)[\]}]$/s, "$1");

/** @param {Restrictions} restrictions */
export const restrictionCell = ({ cap, allow }) => lines([cap && `cap ${plain(cap)}`, allow && `only ${plain(allow)}`]);

/**
 * A field of one line cannot hold a line break. JSON and YAML in brackets mean the same without.
 * @param {string} text
 */
const oneLine = (text = "") => text.replaceAll(/\s*\n\s*/g, " ");

/** @param {Restrictions} current */
export function restrictionFields({ cap, allow }) {
  return [
    field("Cap, such as 3/min or 30.00/month; empty for none", { name: "cap", value: oneLine(cap) }),
    field("Allow, such as {models: [small*]}; empty for all", { name: "allow", value: oneLine(allow) }),
  ];
}

/**
 * Returns the fields of restrictionFields that were changed, so that a colleague's change of the other stays.
 * @param {Values} values
 * @param {Restrictions} current
 * @returns {Restrictions}
 */
export function changedRestrictions({ cap = "", allow = "" }, current) {
  const isBareList = cap.includes(",") && !/^[[{]/.test(cap);
  return {
    ...(cap !== oneLine(current.cap) && { cap: isBareList ? `[${cap}]` : cap }),
    ...(allow !== oneLine(current.allow) && { allow }),
  };
}
