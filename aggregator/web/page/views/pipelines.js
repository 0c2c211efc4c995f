// The list of recurring jobs.
import { h } from "../lib/dom.js";
import { amounts, count, duration, hours, moment, shortQueue, unknown } from "../lib/format.js";
import { seldom } from "../lib/live.js";
import { href } from "../lib/route.js";
import { searchBox } from "../parts/controls.js";
import { card, heading, note } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

/** @param {Route} route @param {Live} live */
export function pipelinesView(route, live) {
  const input = { user: route.query.user, queue: route.query.queue };
  const list = live.panel("pipelines", seldom, async () => pipelineTable(await live.call("pipelines", input)));
  const filters = h("div", { class: "controls filters" }, searchBox(route, "user", "User"), searchBox(route, "queue", "Queue"));
  return [
    heading("Pipelines", { about: "The largest jobs that recur, with those first on which a better request would save most." }),
    card({}, filters, list),
  ];
}

/** @param {api.Request} request */
const requestCell = ({ nodes, resources, time_limit_seconds: limit }) => [
  (nodes > 1 ? `${nodes} × ` : "") + amounts(resources),
  h("small", {}, limit == null ? "no time limit" : `for ${duration(limit)}`),
];

/** @param {api.Pipeline[]} pipelines */
function pipelineTable(pipelines) {
  if (pipelines.length === 0) return note("No job has recurred yet. Runs form a pipeline when a scheduler gives them one name.");
  /** @param {api.Pipeline} p @param {string} resource */
  const saved = (p, resource) => hours(resource, p.backtest?.saved_seconds?.[resource]);
  return table("Pipelines", pipelines, [
    [
      "Pipeline",
      (p) => [
        h("a", { href: href("pipelines", p.pipeline, { cluster: p.cluster }) }, p.pipeline),
        h("small", {}, shortQueue(p.queue)),
      ],
    ],
    [
      "Runs",
      (p) => [count(p.runs, "run"), h("small", {}, p.period_seconds ? `every ${duration(p.period_seconds)}` : "irregular")],
    ],
    ["Asks for", (p) => requestCell(p.asked), "minor"],
    ["Should ask for", (p) => (p.request ? requestCell(p.request) : h("span", { class: "faint" }, "Too few runs"))],
    ["Would have saved", (p) => (p.backtest ? [saved(p, "cpu"), h("small", {}, saved(p, "memory"))] : unknown), "figure"],
    ["Last run", (p) => moment(p.last_run), "figure minor"],
  ]);
}
