import { get } from "./api.js";
import { chart } from "./chart.js";
import { card, code, el, failure, meter, muted, notice, stack, table } from "./dom.js";
import { compact, count } from "./format.js";
import { usageLink } from "./usage.js";

/**
 * @typedef {object} Activity
 * @property {number} at
 * @property {number} replicas
 * @property {{at: number, admitted?: number, refused?: number, failed?: number}[]} [seconds]
 * @property {{identity: string, refusals: number, plan?: string, cause: string}[]} [top]
 * @property {{address: string, evidence: string, setting: string, advice: string}[]} [shared_buckets]
 * @property {string[]} [warnings]
 */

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
    if (second.at > after && second.at <= until) for (const outcome of outcomes) sums[outcome] += second[outcome] ?? 0;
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
  const [barCount, secondsPerBar] = age <= 60 ? [60, 1] : age <= 120 ? [120, 1] : [150, 2];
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
  return card("Requests per second", legend, chart("Requests per second", bars, [`${(barCount * secondsPerBar) / 60} min ago`, "now"]));
}

/** @param {NonNullable<Activity["top"]>} top */
function mostRefused(top) {
  const rows = top.map((caller) => [
    usageLink(caller.identity),
    caller.plan,
    code(caller.cause),
    meter(caller.refusals / top[0].refusals, count(caller.refusals), "refused"),
  ]);
  return card("Most refused callers", "last minute, all replicas", table(["Caller", "Plan", "Refused by", "Refusals"], rows, "Nobody was refused."));
}

/** Refreshes itself each second while it is on the page. */
export async function overview() {
  const [problem, warned, summary, callers] = [stack(), stack(), stack(), stack()];
  const view = stack(problem, warned, summary, callers);
  /**
   * Keeps what is unchanged or in use, so that a selection, a focus or a click survives.
   * @type {(place: HTMLElement, content: HTMLElement) => void}
   */
  const update = (place, content) => {
    if (place.textContent !== content.textContent && !place.querySelector("a:focus, a:hover")) place.replaceChildren(content);
  };
  const refresh = async () => {
    try {
      /** @type {Activity} */
      const activity = await get("/dashboard/activity");
      problem.replaceChildren();
      if (warned.textContent !== warnings(activity).textContent) warned.replaceChildren(...warnings(activity).children);
      summary.replaceChildren(figures(activity), traffic(activity));
      update(callers, mostRefused(activity.top ?? []));
    } catch (error) {
      update(problem, failure(error));
    }
    setTimeout(() => view.isConnected && refresh(), 1000);
  };
  await refresh();
  return view;
}
