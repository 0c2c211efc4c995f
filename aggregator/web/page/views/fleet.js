// The fleet at a glance.
import { h } from "../lib/dom.js";
import { between, count, duration, percent, share } from "../lib/format.js";
import { often, regularly, seldom } from "../lib/live.js";
import { Period } from "../lib/period.js";
import { href } from "../lib/route.js";
import { bar } from "../parts/bar.js";
import { periodChoices, snippet } from "../parts/controls.js";
import { loadCharts } from "../parts/history.js";
import { card, columns, heading, note, stat, stats, swatch } from "../parts/layout.js";
import { gridCard } from "./grid.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

/** @param {Route} route @param {Live} live */
export function fleetView(route, live) {
  const period = new Period(route, "6h");
  const summary = live.panel("summary", often, async () => {
    const status = await live.call("status");
    return status.nodes === 0 ? firstNode() : gpuSummary(route, status);
  });
  // Faults come at once. Advice and idle GPUs take longer on a large site, so they are a panel of their own.
  const faults = live.panel("faults", often, async () => concernList(faultConcerns(await live.call("status"))));
  const savings = live.panel("savings", seldom, async () => {
    const [pools, idle] = await Promise.all([live.call("advise", { recent: "true" }), live.call("idle", { limit: 200 })]);
    return concernList([...poolConcerns(pools), ...idleConcerns(idle)]);
  });
  const attention = h("div", { class: "attention" }, faults, savings, note("Nothing needs attention."));
  const load = live.panel("load", regularly, async () => {
    const [status, points] = await Promise.all([live.call("status"), live.call("history", period.input)]);
    return loadCharts(status.load, points, period, "short");
  });
  return [
    heading("Fleet", { controls: periodChoices(route, period, ["1h", "6h", "24h", "7d"]) }),
    columns("wide", card({}, summary), card({ title: "Needs attention" }, attention)),
    card({ title: "Load", about: "The mean over the nodes that report, where 100% is full." }, load),
    gridCard(route, live, period),
  ];
}

function firstNode() {
  return h(
    "div",
    { class: "welcome" },
    h("h2", {}, "Add your first node"),
    h("p", {}, "No node has reported yet. It will appear here within seconds of joining."),
    snippet("1. On the aggregator, make a token", "fleetload token create --role agent > agent.token"),
    snippet("2. On the node, with that file and fleetload-agent", "sudo fleetload-agent join < agent.token"),
  );
}

/** @param {Route} route @param {api.Status} status */
function gpuSummary(route, status) {
  const { gpus, gpus_busy: busy, gpus_held_idle: idle, gpus_free: free } = status;
  const other = gpus - busy - idle - free;
  /** @param {string} label @param {string} state @param {number} n */
  const figure = (label, state, n) =>
    stat(label, count(n, "GPU"), { tone: state, detail: percent(share(n, gpus)), link: route.with({ state, offset: "" }) });
  const about = [
    count(status.nodes, "node") + (status.nodes_silent ? `, ${status.nodes_silent} silent` : ""),
    `${count(status.allocations_running, "allocation")} running`,
    `${status.allocations_pending.toLocaleString("en")} waiting`,
  ];
  return [
    h(
      "header",
      {},
      h("div", {}, h("h2", {}, gpus ? `${count(gpus, "GPU")} reporting` : "No GPU is reporting"), h("p", {}, about.join(" · "))),
    ),
    stats(figure("Busy", "busy", busy), figure("Held idle", "held-idle", idle), figure("Free", "free", free)),
    h(
      "div",
      { class: "thick" },
      bar(gpus, [
        ["busy", busy],
        ["held-idle", idle],
        ["free", free],
        ["unknown", other],
      ]),
    ),
    other > 0 && note(`${count(other, "more GPU")}: unavailable or not measured.`),
  ];
}

/** @typedef {{tone: string, text: string, link?: string}} Concern */

/** @param {Concern[]} concerns */
function concernList(concerns) {
  const items = concerns.map(({ tone, text, link }) => h("li", {}, h("a", { href: link }, swatch(tone), h("span", {}, text))));
  return h("ul", {}, items);
}

/** @param {api.Status} status */
function faultConcerns(status) {
  const unlisted = status.problem_count - status.problems.length;
  return [
    ...(status.accepting ? [] : [{ tone: "fault", text: `Snapshots are refused: ${status.reason}` }]),
    ...status.problems.map(problemConcern),
    ...(unlisted ? [{ tone: "fault", text: count(unlisted, "more problem") }] : []),
  ];
}

/** A node's problem starts with its name. @param {string} text */
function problemConcern(text) {
  const [, node] = text.match(/^([^\s:]+): /) ?? [];
  const since = text.replace(/silent since (\S+Z)$/, (_, time) => `silent for ${duration(between(time))}`);
  return { tone: "fault", text: since, link: node && href("fleet", node) };
}

/** @param {api.Advice[]} pools */
function poolConcerns(pools) {
  const link = href("pools");
  return pools.flatMap(({ pool, status, current, target }) => {
    if (status === "insufficient") return [{ tone: "fault", text: `Pool ${pool} is short of capacity`, link }];
    if (status !== "rescaling" || !target) return [];
    const flavor = target.flavor === current.flavor ? "" : ` of ${target.flavor}`;
    return [
      { tone: "reserved", text: `Pool ${pool} should go from ${current.nodes} to ${count(target.nodes, "node")}${flavor}`, link },
    ];
  });
}

/** Tells of the few jobs that have wasted most and still do. @param {api.IdleStretch[]} stretches The worst first. */
function idleConcerns(stretches) {
  const ongoing = stretches.filter((one) => one.ongoing);
  /** @param {api.IdleStretch} one */
  const ofSameJob = (one) => ongoing.filter((other) => other.job === one.job && other.cluster === one.cluster);
  return ongoing
    .filter((one) => ofSameJob(one)[0] === one)
    .slice(0, 3)
    .map((one) => ({
      tone: "held-idle",
      text: `${one.user ?? "Nobody"}’s job ${one.job} holds ${count(ofSameJob(one).length, "idle GPU")} (${duration(between(one.start, one.end))})`,
      link: href("jobs", one.job, { cluster: one.cluster }),
    }));
}
