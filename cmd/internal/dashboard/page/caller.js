// What the pages of an account and of an address share, and the address's page.

import { get, may, post } from "./api.js";
import { banButton, banTable } from "./bans.js";
import { card, lines, notice, row, stack } from "./dom.js";
import { time } from "./format.js";
import { ask, button, showDone } from "./forms.js";
import { limitTable, obstacles } from "./limits.js";
import { redraw } from "./redraw.js";

/** @typedef {() => Promise<void>} Reload */

/**
 * Makes a page that can load itself again, as it does after each change.
 * @param {(reload: Reload) => Promise<HTMLElement>} draw
 */
export async function reloadable(draw) {
  const page = stack();
  /** @type {Reload} */
  const reload = async () => redraw(page, await draw(reload));
  await reload();
  return page;
}

/**
 * Answers "why am I refused?".
 * @param {string[]} reasons
 * @param {string} [note] Follows the reasons.
 */
export function verdict(reasons, note) {
  if (reasons.length > 0) return notice("refused", lines([...reasons, note]));
  return notice("admitted", lines(["None of these limits is used up.", note]));
}

export const asOfNow = () => `as of ${time(new Date().toISOString())}`;

/**
 * @param {import("./links.js").Subject} subject
 * @param {Reload} reload
 */
export function resetButton(subject, reload) {
  const name = subject.account ?? subject.address;
  const change = {
    title: `Reset the counters of ${name}`,
    text: "Every limit starts from zero, and every slot is freed. Bans, credit and daily usage stay.",
    label: "Reset",
    make: async () => showDone(`Reset the counters of ${name}.`, await post("/v1/reset", subject)),
    reload,
  };
  return may("support") && button("Reset counters", () => ask(change));
}

/** @param {URLSearchParams} query */
export function address(query) {
  const subject = { address: query.get("address") ?? "" };
  return reloadable(async (reload) => {
    /** @type {[import("./limits.js").Usage, import("./api.js").Page<import("./bans.js").Ban>]} */
    const [usage, bans] = await Promise.all([get("/v1/usage", subject), get("/v1/bans", subject)]);
    const actions = row(button("Refresh", reload), resetButton(subject, reload), banButton(subject, reload));
    return stack(
      card(subject.address, [usage.plan && `plan ${usage.plan}`, asOfNow()].filter(Boolean).join(", "), verdict(obstacles(usage)), actions),
      card("Limits", "of callers from this address without a key", limitTable(usage.limits, usage.slots)),
      card("Bans", "", banTable(bans.items, reload)),
    );
  });
}
