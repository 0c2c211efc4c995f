// One job: requested against used over time, and what to ask for next time.
import { h } from "../lib/dom.js";
import { amounts, between, bytes, duration, moment, percent, resources, scheduled, share, shortQueue } from "../lib/format.js";
import { regularly, seldom } from "../lib/live.js";
import { href } from "../lib/route.js";
import { chart } from "../parts/chart.js";
import { badge, card, columns, facts, heading, legend, nodeLink, note } from "../parts/layout.js";
import { nextRequest } from "./request.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const requested = { name: "Requested", tone: "ink dashed" };
const used = { name: "Used", tone: "busy", area: true };
const mostNodes = 12;

/** @param {Route} route @param {Live} live */
export function jobView(route, live) {
  const input = { job: route.item, cluster: route.query.cluster };
  const find = async () => {
    const jobs = await live.call("jobs", input);
    const named = jobs.findLast(({ job }) => job === route.item);
    // It is an array, and no one task speaks for it.
    if (!named && jobs.length > 1) location.replace(href("jobs", "", input));
    return named ?? jobs[0];
  };
  const about = live.panel("about", regularly, async () => describe(await find()));
  const use = live.panel("use", regularly, async () => useCharts(await find()));
  const advice = live.panel("advice", seldom, async () => {
    const job = await find();
    if (job.unclaimed || !job.started || !(job.pipeline || job.name)) {
      return note(
        "Advice comes from a job’s earlier runs. It needs a job that has started, and that a scheduler has given a name.",
      );
    }
    const estimate = await live.call("estimate", { ...input, job: job.job });
    const link = h("a", { href: href("pipelines", estimate.pipeline, { cluster: estimate.cluster }) }, estimate.pipeline);
    return [h("p", {}, "This job is a run of ", link, "."), nextRequest(estimate)].flat();
  });
  return [
    heading(`Job ${route.item}`, { within: ["jobs", "Jobs"] }),
    card({}, about),
    card(
      { title: "Requested against used", about: "The mean of each quarter of an hour.", controls: legend([requested, used]) },
      use,
    ),
    card({ title: "What to ask for next time" }, advice),
  ];
}

/** @param {api.Job} job */
function describe(job) {
  const nodes = job.nodes.slice(0, mostNodes).flatMap((node) => [nodeLink(node), " "]);
  return facts({
    State: [badge(job.state), " ", job.reason],
    Name: job.name,
    User: job.user && h("a", { href: href("jobs", "", { user: job.user }) }, job.user),
    Queue: h("a", { href: href("queues", "", { queue: job.queue }) }, shortQueue(job.queue)),
    Nodes: nodes.length > 0 && [...nodes, job.nodes.length > mostNodes && `and ${job.nodes.length - mostNodes} more`],
    Requested: amounts(job.resources),
    Waited: job.submitted && duration(between(job.submitted, job.started ?? job.ended)),
    Started: job.started && moment(job.started),
    "Ran for": job.started && duration(between(job.started, job.ended)),
    "Peak memory": job.peak_memory_bytes != null && bytes(job.peak_memory_bytes),
    "Peak GPU memory": Boolean(job.peak_gpu_memory_bytes) && bytes(job.peak_gpu_memory_bytes),
    "Out-of-memory kills": job.oom_kills,
  });
}

/** @param {api.Job} job */
function useCharts(job) {
  const levels = (job.skyline ?? []).map((level) => ({ ...level, from: Date.parse(level.from), to: Date.parse(level.to) }));
  if (levels.length === 0) return note(job.started ? "No agent has measured this job." : "This job has not started.");
  const span = { from: levels[0].from, to: levels[levels.length - 1].to };
  const tiles = scheduled
    .filter((name) => levels.some((level) => level.resources[name] || level.used?.[name]))
    .map((name) => {
      const { label, amount, unit } = resources[name];
      const series = [
        { ...used, steps: levels.map((level) => ({ ...level, value: level.used?.[name] })) },
        { ...requested, steps: levels.map((level) => ({ ...level, value: level.resources[name] })) },
      ];
      const ratio = percent(share(job.used?.[name], job.resources?.[name]));
      return h(
        "figure",
        { class: "tile" },
        h("figcaption", {}, label, h("strong", {}, ratio, h("small", {}, job.ended ? " used on average" : " used now"))),
        chart({ label, span, series, format: amount, unit, shape: "steps" }, "tall"),
      );
    });
  return columns("medium", tiles);
}
