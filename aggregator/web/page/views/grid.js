// A cell for each GPU, a page of nodes at a time, with history only for those on the page.
import { h, svg } from "../lib/dom.js";
import { bytes, count, percent, shortQueue } from "../lib/format.js";
import { often, seldom } from "../lib/live.js";
import { href } from "../lib/route.js";
import { choices, pager, searchBox } from "../parts/controls.js";
import { badge, card, note } from "../parts/layout.js";
import { outline } from "../parts/shapes.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Period} from "../lib/period.js" */
/** @import {Route} from "../lib/route.js" */

const pageSize = 24;

/** @type {Record<api.Activity, string>} */
const activities = { busy: "Busy", "held-idle": "Held idle", free: "Free", unavailable: "Unavailable", unknown: "Unknown" };

/** @param {Route} route @param {Live} live @param {Period} period */
export function gridCard(route, live, period) {
  const offset = Math.max(Number.parseInt(route.query.offset ?? "", 10) || 0, 0);
  const input = { search: route.query.search, state: route.query.state, offset, limit: pageSize };
  /** @type {{nodes: string, at: number, byGPU: Map<string, (number | null)[]>}} */
  const past = { nodes: "", at: 0, byGPU: new Map() };

  /** @param {api.Grid} grid */
  const draw = ({ rows, total }) => [
    rows.length === 0
      ? note(input.search || input.state || offset ? "No node matches." : "There are no nodes yet.")
      : h(
          "div",
          { class: "grid" },
          rows.map(({ node, gpus }) => nodeRow(route, node, gpus, past.byGPU)),
        ),
    pager(route, { offset, size: pageSize, total }, "nodes"),
  ];

  const panel = live.panel("grid", often, async (preview) => {
    const grid = await live.call("grid", input);
    const nodes = grid.rows.filter(({ gpus }) => gpus.length > 0).map(({ node }) => node.name);
    if (nodes.length > 0 && (String(nodes) !== past.nodes || Date.now() - past.at > 2 * seldom)) {
      preview(draw(grid));
      const { gpus } = await live.call("grid/history", { nodes, ...period.input });
      Object.assign(past, { nodes: String(nodes), at: Date.now() });
      past.byGPU = new Map(gpus.map((gpu) => [gpu.node + gpu.uuid, gpu.utilization]));
    }
    return draw(grid);
  });
  const controls = [
    searchBox(route, "search", "Node, user, job or queue"),
    choices(route, "state", [["", "All"], ...Object.entries(activities).filter(([state]) => state !== "unavailable")]),
  ];
  return card(
    {
      title: "Nodes and GPUs",
      about: "Each cell is a GPU: who holds it, how busy it is now, and its use over the period.",
      controls,
    },
    panel,
  );
}

/** @param {Route} route @param {api.Node} node @param {api.GPU[]} gpus @param {Map<string, (number | null)[]>} past */
function nodeRow({ query: { since, from, to } }, node, gpus, past) {
  const link = href("fleet", node.name, { since, from, to });
  const state = [node.status, node.scheduler_state].find((one) => one && one !== "up");
  const about = state ? badge(state) : h("small", {}, `CPU ${percent(node.load.cpu)} · mem ${percent(node.load.memory)}`);
  const cells = gpus.map((gpu) => cell(gpu, past.get(gpu.node + gpu.uuid), link));
  return h(
    "div",
    { class: "row" },
    h("div", { class: "name" }, h("a", { href: link, title: node.name }, node.name), about),
    cells.length > 0
      ? h("div", { class: "cells" }, cells)
      : h("small", {}, node.gpus ? `${count(node.gpus, "GPU")}, not measured` : "No GPUs"),
  );
}

/** @param {api.GPU} gpu @param {(number | null)[] | undefined} past @param {string} nodeLink */
function cell(gpu, past, nodeLink) {
  const [holder, ...others] = gpu.holders;
  const who = holder ? (holder.user ?? holder.job) + (others.length ? ` +${others.length}` : "") : activities[gpu.activity];
  const known = (past ?? []).filter((value) => value != null);
  const title = [
    `${gpu.node} GPU ${gpu.index ?? gpu.uuid}: ${activities[gpu.activity].toLowerCase()}`,
    ...gpu.holders.map(({ job, user, queue }) => `Job ${job} of ${user ?? "nobody"} in ${shortQueue(queue)}`),
    `Use: ${percent(gpu.utilization)} now, ${percent(known.length ? known.reduce((a, b) => a + b) / known.length : null)} over the period`,
    `Memory: ${bytes(gpu.memory_used_bytes)} of ${bytes(gpu.memory_total_bytes)}`,
  ].join("\n");
  const link = holder ? href("jobs", holder.job, { cluster: holder.cluster }) : nodeLink;
  return h(
    "a",
    { class: `cell ${gpu.activity}`, href: link, title, "aria-label": title },
    h("span", {}, who),
    h("b", {}, gpu.activity === "held-idle" ? "idle" : gpu.activity !== "free" && percent(gpu.utilization)),
    past && sparkline(past),
  );
}

/** @param {(number | null)[]} values */
function sparkline(values) {
  const steps = values.map((value, i) => ({ from: i, to: i + 1, value }));
  const { line, area } = outline(steps, { x: (i) => i, y: (value) => 19 - 18 * value }, true);
  return svg(
    "svg",
    { viewBox: `0 0 ${values.length} 20`, preserveAspectRatio: "none" },
    svg("path", { class: "area", d: area }),
    svg("path", { class: "line", d: line }),
  );
}
