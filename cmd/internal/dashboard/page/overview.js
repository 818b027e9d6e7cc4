// Shows the traffic of all replicas, and what needs attention.

import { call } from "./api.js";
import { chart } from "./chart.js";
import { card, code, el, failure, gauge, muted, notice, stack, table } from "./dom.js";
import { compact, count } from "./format.js";
import { callerLink } from "./links.js";
import { redrawIfChanged } from "./redraw.js";

/** @import { Overview as Activity } from "../api-types.js" */

const outcomes = /** @type {const} */ (["admitted", "refused", "failed"]);

/**
 * Sums the seconds after one Unix time, up to and including another.
 * @param {Activity} activity
 * @param {number} after
 * @param {number} until
 */
function totals(activity, after, until) {
  const sums = { admitted: 0, refused: 0, failed: 0 };
  for (const second of activity.seconds ?? []) {
    if (second.at <= after || second.at > until) continue;
    for (const outcome of outcomes) sums[outcome] += second[outcome] ?? 0;
  }
  return sums;
}

/** @param {Activity} activity */
function warnings(activity) {
  const { failed } = totals(activity, activity.at - 60, activity.at);
  return stack(
    failed > 0 && notice("bad", `${count(failed)} requests got 503 in the last minute. The log has the cause.`),
    ...(activity.shared_buckets ?? []).map((bucket) =>
      notice("refused", el("strong", {}, `Many clients share the bucket of ${bucket.address}: it shows ${bucket.evidence}.`), bucket.advice, code(bucket.setting)),
    ),
    ...(activity.warnings ?? []).map((warning) => notice("refused", warning)),
  );
}

/** @param {Activity} activity */
function figures(activity) {
  const { admitted, refused, failed } = totals(activity, activity.at - 60, activity.at);
  /** @type {(label: string, value: string, tone: string) => HTMLElement} */
  const figure = (label, value, tone) => el("div", { className: `card figure ${tone}` }, muted(label), el("strong", {}, value));
  return el(
    "div",
    { className: "figures" },
    figure("Admitted, last minute", count(admitted), "admitted"),
    figure("Refused, last minute", count(refused), "refused"),
    figure("Share refused", `${compact((100 * refused) / (admitted + refused + failed || 1))}%`, ""),
    figure("Replicas reporting", count(activity.replicas), ""),
  );
}

/** @param {Activity} activity */
function traffic(activity) {
  // The chart widens to five minutes as there is more to show.
  const age = activity.at - (activity.seconds?.[0]?.at ?? activity.at);
  const span = [60, 120].find((seconds) => age <= seconds) ?? 300;
  const secondsPerBar = span > 120 ? 2 : 1;
  const barCount = span / secondsPerBar;
  // The last bar ends on a second that every replica has reported.
  const end = Math.floor((activity.at - 1) / secondsPerBar) * secondsPerBar;
  const bars = Array.from({ length: barCount }, (_, i) => {
    const until = end - (barCount - 1 - i) * secondsPerBar;
    const sums = totals(activity, until - secondsPerBar, until);
    /** @type {[string, number][]} */
    const parts = outcomes.map((outcome) => [outcome, sums[outcome] / secondsPerBar]);
    return { parts, title: `${new Date(until * 1000).toLocaleTimeString()}: ${parts.map(([outcome, n]) => `${count(n)} ${outcome}`).join(", ")}` };
  });
  const legend = el("span", {}, ...outcomes.map((outcome) => el("span", { className: `legend ${outcome}` }, outcome)));
  return card("Requests per second", legend, chart("Requests per second", bars, [`${span / 60} min ago`, "now"]));
}

/** @param {NonNullable<Activity["top"]>} top */
function mostRefused(top) {
  const rows = top.map((caller) => [
    callerLink(caller.identity),
    caller.plan,
    code(caller.cause),
    gauge(caller.refusals / top[0].refusals, count(caller.refusals), "refused"),
  ]);
  return card("Most refused callers", "last minute, all replicas", table(["Caller", "Plan or domain", "Refused by", "Refusals"], rows, "Nobody was refused."));
}

/** @param {NonNullable<Activity["waiting"]>} backlogs */
function waiting(backlogs) {
  const rows = backlogs.map((backlog) => [
    callerLink(backlog.caller),
    code(backlog.for),
    `${Math.round(backlog.longest)} s`,
    gauge(backlog.waiting / backlogs[0].waiting, count(backlog.waiting), ""),
  ]);
  return card("Waiting for room", "now, all replicas", table(["Caller", "Waits for", "Longest wait", "Requests"], rows, ""));
}

/** Refreshes itself each second while it is on the page. */
export async function overview() {
  const [problem, warned, summary, waiters, callers] = [stack(), stack(), stack(), stack(), stack()];
  const view = stack(problem, warned, summary, waiters, callers);
  const refresh = async () => {
    try {
      const activity = await call("GET /dashboard/activity", {});
      problem.replaceChildren();
      redrawIfChanged(warned, ...warnings(activity).children);
      summary.replaceChildren(figures(activity), traffic(activity));
      redrawIfChanged(waiters, ...(activity.waiting?.length ? [waiting(activity.waiting)] : []));
      redrawIfChanged(callers, mostRefused(activity.top ?? []));
    } catch (error) {
      redrawIfChanged(problem, failure(/** @type {Error} */ (error)));
    }
    setTimeout(() => view.isConnected && refresh(), 1000);
  };
  await refresh();
  return view;
}
