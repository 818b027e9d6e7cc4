// What the pages of an account and of an address share, and the address's page.

import { call, may } from "./api.js";
import { banButton, banTable } from "./bans.js";
import { card, row, stack } from "./dom.js";
import { time } from "./format.js";
import { ask, button, showDone } from "./forms.js";
import { limitTable } from "./limits.js";
import { redraw } from "./redraw.js";
import { verdict } from "./verdict.js";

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

export const asOfNow = () => `as of ${time(new Date().toISOString())}`;

/**
 * @param {import("./links.js").Subject} subject
 * @param {Reload} reload
 */
export function resetButton(subject, reload) {
  const name = subject.account ?? subject.address;
  const change = {
    title: `Reset the counters of ${name}`,
    text: may("admin")
      ? "Every limit and cap starts from zero, so what is included is given again. Every slot is freed. Bans, credit and daily usage stay."
      : "Limits start from zero, and slots are freed. Caps stay, and so does a plan or rule with a limit that stands for money: those need an admin.",
    label: "Reset",
    make: async () => {
      const { warning } = await call("POST /v1/reset", subject);
      showDone(`Reset the counters of ${name}.`, warning);
    },
    reload,
  };
  return may("support") && button("Reset counters", () => ask(change));
}

/** @param {URLSearchParams} query */
export function address(query) {
  const subject = { address: query.get("address") ?? "" };
  return reloadable(async (reload) => {
    const [usage, bans, obstacles] = await Promise.all([
      call("GET /v1/usage", subject),
      call("GET /v1/bans", subject),
      call("GET /v1/obstacles", subject),
    ]);
    const actions = row(button("Refresh", reload), resetButton(subject, reload), banButton(subject, reload));
    return stack(
      card(subject.address, [usage.plan && `plan ${usage.plan}`, asOfNow()].filter(Boolean).join(", "), verdict(obstacles.items), actions),
      card("Limits", "of callers from this address without a key", limitTable(usage.limits, usage.slots)),
      card("Bans", "", banTable(bans.items, reload)),
    );
  });
}
