// One node: its load, each of its GPUs, and what ran on it.
import { h } from "../lib/dom.js";
import { amounts, between, bytes, count, duration, percent, share } from "../lib/format.js";
import { often, regularly } from "../lib/live.js";
import { Period } from "../lib/period.js";
import { chart } from "../parts/chart.js";
import { periodChoices } from "../parts/controls.js";
import { loadCharts, stepsOf } from "../parts/history.js";
import { badge, card, columns, facts, heading, jobLink, legend, note } from "../parts/layout.js";
import { jobTable } from "./jobs.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const gpuUse = { name: "Use", tone: "busy", area: true };
const gpuMemory = { name: "Memory", tone: "reserved dashed" };
const mostJobs = 50;

/** @param {Route} route @param {Live} live */
export function nodeView(route, live) {
  const period = new Period(route, "6h");
  const input = { node: route.item, ...period.input };
  const present = async () => (await live.call("grid", { node: route.item })).rows[0];

  const about = live.panel("about", often, async () => describe((await present()).node));
  const load = live.panel("load", regularly, async () => {
    const { node } = await present();
    if (!node.last_seen) return note("No agent has run on this node, so nothing was measured.");
    return loadCharts(node.load, await live.call("history", input), period, "medium");
  });
  const gpus = live.panel("gpus", regularly, async () => {
    const { gpus } = await present();
    const tiles = await Promise.all(
      gpus.map(async (gpu) => gpuTile(gpu, await live.call("history", { ...input, gpu: gpu.uuid }), period)),
    );
    return tiles.length > 0 ? columns("small", tiles) : note("No GPU was measured on this node.");
  });
  const jobs = live.panel("jobs", regularly, async () =>
    jobTable(await live.call("jobs", { ...input, limit: mostJobs }), mostJobs),
  );

  const loadKey = legend([
    { name: "Mean", tone: "busy" },
    { name: "Busiest minute", tone: "quiet thin" },
  ]);
  return [
    heading(route.item, { within: ["fleet", "Fleet"], controls: periodChoices(route, period, ["1h", "6h", "24h", "7d", "30d"]) }),
    card({}, about),
    card(
      {
        title: "Load",
        about: "Disk and GPU are those of the fullest device. A gap is a time when nothing was measured.",
        controls: loadKey,
      },
      load,
    ),
    card({ title: "GPUs", controls: legend([gpuUse, gpuMemory]) }, gpus),
    card({ title: "Workloads", about: "What ran here in the period." }, jobs),
  ];
}

/** @param {api.Node} node */
function describe(node) {
  const labels = Object.entries(node.labels ?? {}).map(([key, value]) => h("code", {}, `${key}=${value}`));
  return [
    facts({
      Agent: badge(node.status),
      "Last heard": node.last_seen && `${duration(between(node.last_seen))} ago`,
      Scheduler: node.scheduler_state && [badge(node.scheduler_state), " ", node.scheduler_reason],
      Capacity: amounts(node.capacity),
      Partitions: node.partitions?.join(", "),
      Labels: labels.length > 0 && labels,
    }),
    ...(node.problems ?? []).map((problem) => h("p", { class: "failure" }, problem)),
  ];
}

/** @param {api.GPU} gpu @param {api.Point[]} points @param {Period} period */
function gpuTile(gpu, points, period) {
  const name = `GPU ${gpu.index ?? gpu.uuid}`;
  const series = [
    { ...gpuUse, steps: stepsOf(points, (point) => point.use?.gpu) },
    { ...gpuMemory, steps: stepsOf(points, (point) => share(point.use?.gpu_memory_bytes, gpu.memory_total_bytes)) },
  ];
  const readings = [
    gpu.memory_used_bytes != null && `${bytes(gpu.memory_used_bytes)} of ${bytes(gpu.memory_total_bytes)}`,
    gpu.power_watts != null && count(gpu.power_watts, "W", "W"),
    gpu.temperature_celsius != null && `${gpu.temperature_celsius} °C`,
  ];
  const holders = gpu.holders.flatMap((holder) => ["Job ", jobLink(holder), ` of ${holder.user ?? "nobody"} `]);
  return h(
    "figure",
    { class: "tile" },
    h(
      "figcaption",
      { title: gpu.model },
      h("span", {}, name, " ", badge(gpu.activity)),
      h("strong", {}, percent(gpu.utilization), h("small", {}, " now")),
    ),
    chart({ label: name, span: period.span(), series, format: percent, top: 1, shape: "smooth" }, "short"),
    h("small", {}, holders.length > 0 ? holders : "No holder"),
    h("small", {}, readings.filter(Boolean).join(" · ")),
  );
}
