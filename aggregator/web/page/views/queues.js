// The tree of queues against their limits, and one queue over time.
import { h } from "../lib/dom.js";
import { count, resources, scheduled, unknown } from "../lib/format.js";
import { often, seldom } from "../lib/live.js";
import { Period } from "../lib/period.js";
import { href } from "../lib/route.js";
import { bar } from "../parts/bar.js";
import { chart } from "../parts/chart.js";
import { periodChoices, resourceChoices } from "../parts/controls.js";
import { card, heading, legend } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const allocated = { name: "Allocated", tone: "busy" };
const pending = { name: "Pending", tone: "held-idle" };
const used = { name: "Used", tone: "ink thin" };

/** @param {Route} route @param {Live} live */
export function queuesView(route, live) {
  const resource = route.oneOf("resource", scheduled);
  const queue = route.query.queue ?? "root";
  const period = new Period(route, "24h");
  const tree = live.panel("tree", often, async () => treeTable(route, await live.call("queues"), resource, queue));
  const past = live.panel("past", seldom, async () => {
    const points = (await live.call("queues/history", { queue, ...period.input })).filter((point) => point.queue === queue);
    /** @param {"allocated" | "pending" | "used"} figure */
    const steps = (figure) =>
      points.map((p) => ({ from: Date.parse(p.from), to: Date.parse(p.to), value: p[figure]?.[resource] }));
    const series = [
      { ...allocated, area: true, steps: steps("allocated") },
      { ...pending, steps: steps("pending") },
      { ...used, steps: steps("used") },
    ];
    const { amount, unit } = resources[resource];
    return chart({ label: queue, span: period.span(), series, format: amount, unit, shape: "steps" }, "tall");
  });
  const key = legend([
    allocated,
    { name: "Reserved", tone: "reserved" },
    pending,
    { name: "Guaranteed", tone: "quiet mark" },
    { name: "Limit", tone: "ink mark" },
  ]);
  return [
    heading("Queues", { about: "Each queue includes those under it.", controls: resourceChoices(route) }),
    card({ title: "Now", controls: key }, tree),
    card(
      {
        title: `${queue} over time`,
        about: "The mean of each step. Choose another queue in the tree.",
        controls: [legend([allocated, pending, used]), periodChoices(route, period, ["1h", "24h", "7d", "30d"])],
      },
      past,
    ),
  ];
}

/** @param {Route} route @param {api.Queue[]} queues @param {string} resource @param {string} chosen */
function treeTable(route, queues, resource, chosen) {
  const { amount } = resources[resource];
  /** @param {api.Queue} q */
  const name = ({ queue }) => {
    const path = queue.split(".");
    const attributes = { class: "branch", href: route.with({ queue }), "aria-current": queue === chosen && "true" };
    return h("a", { ...attributes, "aria-label": queue, style: { "--depth": String(path.length - 1) } }, path.at(-1));
  };
  /** @param {api.Queue} q */
  const gauge = (q) => {
    const [held, reserved, waiting, room] = [q.allocated, q.reserved, q.pending, q.available].map(
      (vector) => vector?.[resource] ?? 0,
    );
    const [guaranteed, limit] = [q.guaranteed?.[resource], q.limit?.[resource]];
    const scale = Math.max(held + reserved + waiting, limit ?? held + reserved + room, guaranteed ?? 0);
    return bar(
      scale,
      [
        ["busy", held],
        ["reserved", reserved],
        ["held-idle", waiting],
      ],
      [
        ["quiet", guaranteed],
        ["ink", limit],
      ],
    );
  };
  /** @param {number | undefined} n */
  const figure = (n) => (n ? amount(n) : h("span", { class: "faint" }, n === 0 ? amount(0) : unknown));
  return table("Queues", queues, [
    ["Queue", name],
    ["", gauge, "gauge"],
    ["Allocated", (q) => figure(q.allocated[resource]), "figure"],
    ["Reserved", (q) => figure(q.reserved[resource]), "figure"],
    ["Pending", (q) => figure(q.pending[resource]), "figure"],
    ["Guaranteed", (q) => figure(q.guaranteed?.[resource]), "figure minor"],
    ["Limit", (q) => figure(q.limit?.[resource]), "figure"],
    [
      "Jobs",
      (q) =>
        h(
          "a",
          { href: href("jobs", "", { queue: q.queue }) },
          `${count(q.jobs.running, "running", "running")}, ${count(q.jobs.pending, "waiting", "waiting")}`,
        ),
      "figure",
    ],
  ]);
}
