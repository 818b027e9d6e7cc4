/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * Shows the two largest units, such as "3 h 20 min".
 * @param {number} seconds
 */
export function duration(seconds) {
  const amounts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = amounts.findIndex(Boolean);
  const parts = ["d", "h", "min", "s"].map((unit, i) => amounts[i] && `${amounts[i]} ${unit}`);
  return first < 0 ? "0 s" : parts.slice(first, first + 2).filter(Boolean).join(" ");
}

/** @param {string} text In RFC 3339. */
export const time = (text) => new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
