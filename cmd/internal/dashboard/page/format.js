// Writes numbers and times for people.

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * Writes money with two to six decimals, and any other amount as a count.
 * @param {number} n
 * @param {boolean} [isMoney]
 */
export const amount = (n, isMoney) => (isMoney ? n.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 6 }) : count(n));

/**
 * Such as "1 key" and "2 keys".
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/**
 * Shows the two largest units, such as "3 h 20 min".
 * @param {number} seconds
 */
export function duration(seconds) {
  const amounts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = amounts.findIndex(Boolean);
  if (first < 0) return "0 s";
  const parts = ["d", "h", "min", "s"].map((unit, i) => amounts[i] && `${amounts[i]}\u00a0${unit}`);
  return parts.slice(first, first + 2).filter(Boolean).join(" ");
}

const timeFormat = new Intl.DateTimeFormat(undefined, {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
});

/** The browser's time zone, in which times are shown and typed. */
export const zone = timeFormat.resolvedOptions().timeZone;

/**
 * Shows a time with its zone.
 * @param {string} text In RFC 3339.
 */
export const time = (text) => timeFormat.format(new Date(text));

const exactTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/**
 * Like time, to the second.
 * @param {string} text In RFC 3339.
 */
export const exactTime = (text) => exactTimeFormat.format(new Date(text));
