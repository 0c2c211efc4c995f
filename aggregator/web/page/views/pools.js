// Each pool's peak against its ideal load, and the advice.
import { h } from "../lib/dom.js";
import { count, money, percent, resources } from "../lib/format.js";
import { regularly } from "../lib/live.js";
import { bar } from "../parts/bar.js";
import { badge, card, columns, heading, legend, note, stat, stats } from "../parts/layout.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

/** @param {Route} _route @param {Live} live */
export function poolsView(_route, live) {
  const pools = live.panel("pools", regularly, async () => {
    const advice = await live.call("advise", { recent: "true" });
    return advice.length > 0
      ? columns("wide", advice.map(poolCard))
      : card({}, note("There are no pools yet. Nodes of one kind form one as they join."));
  });
  const key = legend([
    { name: "Peak", tone: "busy" },
    { name: "Above ideal", tone: "held-idle" },
    { name: "Ideal", tone: "ink mark" },
  ]);
  return [heading("Pools", { about: "Whether each pool has the nodes that its load needs.", controls: key }), pools];
}

/** @param {string} label @param {api.Layout} layout */
const layoutStat = (label, { nodes, flavor, price }) =>
  stat(label, count(nodes, "node"), { detail: flavor + (price == null ? "" : ` · ${money(price)} an hour`) });

/** @param {api.Advice} advice */
function poolCard(advice) {
  const { pool, kind, status, summary, current, target, batch, assumptions = [] } = advice;
  return card(
    { title: pool, about: `${kind} pool`, controls: badge(status) },
    h("p", { class: "lead" }, summary),
    stats(
      layoutStat("Now", current),
      target && layoutStat("Advised", target),
      batch && stat("Waiting for room", count(batch.waiting_jobs, "job")),
    ),
    h(
      "div",
      { class: "dimensions" },
      Object.keys(resources).flatMap((name) => dimension(advice, name)),
    ),
    assumptions.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "Assumptions"),
        assumptions.map((text) => note(text)),
      ),
  );
}

/** @param {api.Advice} advice @param {string} name */
function dimension({ peak, ideal, bottleneck, batch }, name) {
  const [reached, wanted, allocated] = [peak[name], ideal[name], batch?.allocated[name]];
  if (reached == null && allocated == null) return [];
  const within = Math.min(reached ?? 0, wanted ?? 1);
  const against = wanted != null ? `, ideal ${percent(wanted)}` : allocated != null && `, ${percent(allocated)} allocated`;
  return [
    h(name === bottleneck ? "b" : "span", {}, resources[name].label),
    bar(
      1,
      [
        ["busy", within],
        ["held-idle", (reached ?? 0) - within],
      ],
      [["ink", wanted]],
    ),
    h("span", {}, `peak ${percent(reached)}`, h("span", { class: "faint" }, against)),
  ];
}
