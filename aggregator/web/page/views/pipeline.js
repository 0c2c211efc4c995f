// One recurring job: its past skylines with the plan drawn over them.
import { h } from "../lib/dom.js";
import { bytes, count, duration, moment, resources, scheduled, shortQueue } from "../lib/format.js";
import { seldom } from "../lib/live.js";
import { chart } from "../parts/chart.js";
import { badge, card, columns, facts, heading, jobLink, legend, note } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { nextRequest } from "./request.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const pastRun = { name: "Past runs", tone: "busy past", area: true };
const plan = { name: "Plan", tone: "held-idle bold" };

/** @param {Route} route @param {Live} live */
export function pipelineView(route, live) {
  const panel = live.panel("pipeline", seldom, async () => {
    const estimate = await live.call("estimate", { pipeline: route.item, cluster: route.query.cluster });
    const about = "What each run used, or held where use was not measured, and what to reserve for the next.";
    return [
      card({}, describe(estimate)),
      card({ title: "Skylines and plan", about, controls: legend([pastRun, plan]) }, skylines(estimate)),
      card({ title: "What to ask for next time" }, nextRequest(estimate)),
      card({ title: "Runs" }, runTable(estimate)),
    ];
  });
  return [heading(route.item, { within: ["pipelines", "Pipelines"] }), panel];
}

/** @param {api.Estimate} estimate */
const describe = ({ user, queue, runs, period_seconds: period, last_run, next_run }) =>
  facts({
    User: user,
    Queue: shortQueue(queue),
    History: count(runs, "run"),
    Recurs: period ? `every ${duration(period)}` : "irregularly",
    "Last run": moment(last_run),
    "Next run": next_run && moment(next_run),
  });

/** @param {api.SkylineStep[] | undefined} skyline @param {string} resource */
const stepsOf = (skyline = [], resource) =>
  skyline.map((step) => ({ from: 1000 * step.from_seconds, to: 1000 * step.to_seconds, value: step.resources?.[resource] }));

/** @param {api.Estimate} estimate */
function skylines(estimate) {
  const runs = (estimate.history ?? []).filter((run) => run.counts);
  const tiles = scheduled.flatMap((name) => {
    const series = [
      ...runs.map((run) => ({
        ...pastRun,
        steps: stepsOf(run.used?.some((step) => step.resources?.[name] != null) ? run.used : run.held, name),
      })),
      { ...plan, steps: stepsOf(estimate.plan?.skyline, name) },
    ];
    if (!series.some(({ steps }) => steps.some((step) => step.value))) return [];
    const { label, amount, unit } = resources[name];
    const span = { from: 0, to: Math.max(...series.map(({ steps }) => steps.at(-1)?.to ?? 0)) };
    const drawn = chart({ label, span, series, format: amount, unit, shape: "steps", elapsed: true }, "tall");
    return [h("figure", { class: "tile" }, h("figcaption", {}, label), drawn)];
  });
  return tiles.length > 0 ? columns("medium", tiles) : note("No run has completed yet.");
}

/** @param {api.Estimate} estimate */
const runTable = ({ history, cluster }) =>
  table("Runs", (history ?? []).toReversed(), [
    ["Job", ({ job }) => jobLink({ job, cluster })],
    ["Outcome", (run) => [badge(run.outcome), !run.counts && h("span", { class: "faint" }, " set aside")]],
    ["Started", (run) => moment(run.started)],
    ["Ran for", (run) => duration(run.duration_seconds), "figure"],
    ["GPU, busiest", (run) => resources.gpu.amount(run.mean?.gpu), "figure"],
    ["CPU, busiest", (run) => resources.cpu.amount(run.mean?.cpu), "figure"],
    ["Peak memory", (run) => bytes(run.peak?.memory), "figure"],
  ]);
