// Hours and cost over any period.
import { h } from "../lib/dom.js";
import {
  between,
  duration,
  hours,
  moment,
  money,
  number,
  percent,
  scheduled,
  share,
  shortQueue,
  unowned,
} from "../lib/format.js";
import { seldom } from "../lib/live.js";
import { Period } from "../lib/period.js";
import { bar } from "../parts/bar.js";
import { chart } from "../parts/chart.js";
import { choices, csvButton, periodChoices, resourceChoices } from "../parts/controls.js";
import { badge, card, heading, jobLink, legend, nodeLink, note, stat, stats } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const groupings = /** @type {const} */ (["queue", "user", "team", "partition", "pipeline", "cluster"]);
const mostRows = 100;
const mostIdle = 10;

/** What can become of a GPU's hour. */
const fates = /** @type {const} */ ([
  { name: "Busy", tone: "busy", field: "busy_seconds" },
  { name: "Held idle", tone: "held-idle", field: "held_idle_seconds" },
  { name: "Free", tone: "free", field: "free_seconds" },
  { name: "Unavailable", tone: "fault", field: "unavailable_seconds" },
  { name: "Not observed", tone: "quiet", field: "not_observed_seconds" },
]);

/** @param {string} word */
const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** @param {Route} route @param {Live} live */
export function usageView(route, live) {
  const period = new Period(route, "24h");
  const by = route.oneOf("by", groupings);
  const stepped = { ...period.input, step: period.step() };
  const fleet = live.panel("fleet", seldom, async () => fleetHours(await live.call("usage/fleet", stepped), period));
  const report = live.panel("report", seldom, async () => {
    const [rows, unmatched] = await Promise.all([live.call("usage", { by, ...period.input }), live.call("settings/unmatched")]);
    return [usageTable(rows, by, route.oneOf("resource", scheduled)), unmatched.map((text) => note(text))].flat();
  });
  const idle = live.panel("idle", seldom, async () => idleTable(await live.call("idle", { ...period.input, limit: mostIdle })));
  const controls = [
    choices(
      route,
      "by",
      groupings.map((name) => [name, capital(name)]),
    ),
    resourceChoices(route),
    csvButton("usage", { by, ...period.input }),
  ];
  return [
    heading("Usage", {
      about: "Where the hours went, and what they cost in the currency of the price list.",
      controls: periodChoices(route, period, ["6h", "24h", "7d", "30d", "90d"]),
    }),
    card({ title: "The fleet’s GPU hours", controls: csvButton("usage/fleet", stepped) }, fleet),
    card({ title: `By ${by}`, controls }, report),
    card(
      {
        title: "Idle ranking",
        about: "The longest stretches in which a held GPU did no work.",
        controls: csvButton("idle", period.input),
      },
      idle,
    ),
  ];
}

/** @param {api.FleetUsage[]} rows @param {Period} period */
function fleetHours(rows, period) {
  const totals = fates.map(({ field }) => sum(rows.map((row) => row[field])));
  // Steps differ in length, so the chart shows GPUs and not their hours.
  const series = fates.map(({ name, tone, field }) => ({
    name,
    tone,
    steps: rows.map((row) => ({
      from: Date.parse(row.from),
      to: Date.parse(row.to),
      value: share(row[field], between(row.from, row.to)),
    })),
  }));
  return [
    stats(
      fates.map(({ name, tone }, i) =>
        stat(name, hours("gpu", totals[i]), { tone, detail: percent(share(totals[i], sum(totals))) }),
      ),
    ),
    chart(
      { label: "GPUs by what they did", span: period.span(), series, format: (n) => `${number(n)} GPUs`, shape: "stacked" },
      "tall",
    ),
  ];
}

/** @param {api.Usage[]} all @param {(typeof groupings)[number]} by @param {string} resource */
function usageTable(all, by, resource) {
  if (all.length === 0) return note("Nothing was allocated in this period.");
  /** @param {api.Usage} row */
  const allocated = (row) => row.allocated_seconds[resource] ?? 0;
  const rows = all.toSorted((a, b) => allocated(b) - allocated(a));
  /** @param {api.Usage} row */
  const gauge = (row) => {
    const [observed, idle] = [row.observed_seconds[resource] ?? 0, row.unused_seconds[resource] ?? 0];
    return bar(allocated(rows[0]), [
      ["busy", observed - idle],
      ["held-idle", idle],
      ["quiet", allocated(row) - observed],
    ]);
  };
  const costs = all.flatMap((row) => row.cost ?? []);
  const unpriced = all.some((row) => row.unpriced_seconds?.[resource]);
  const cost =
    costs.length > 0
      ? `, costing ${money(sum(costs))} for all priced resources${unpriced ? "; some of these hours have no price" : ""}`
      : "";
  return [
    table("Usage", rows.slice(0, mostRows), [
      [
        capital(by),
        (row) =>
          (by === "queue" ? shortQueue(row.queue ?? "") : row[by]) ||
          h("span", { class: "faint" }, by === "user" ? unowned : `(no ${by})`),
      ],
      ["", gauge, "gauge"],
      ["Allocated", (row) => hours(resource, allocated(row)), "figure"],
      ["Used", (row) => hours(resource, row.used_seconds[resource]), "figure"],
      ["Efficiency", (row) => percent(share(row.used_seconds[resource], row.observed_seconds[resource])), "figure"],
      ["Mean wait", (row) => duration(row.mean_wait_seconds), "figure minor"],
      ["Cost", (row) => money(row.cost), "figure"],
    ]),
    h(
      "footer",
      {},
      legend([
        { name: "Used", tone: "busy" },
        { name: "Unused", tone: "held-idle" },
        { name: "Not measured", tone: "quiet" },
      ]),
      h("p", {}, h("b", {}, hours(resource, sum(all.map(allocated)))), ` allocated in all${cost}.`),
    ),
    all.length > mostRows && note(`These are the largest ${mostRows} of ${number(all.length)} rows. The CSV has them all.`),
  ];
}

/** @param {api.IdleStretch[]} stretches */
function idleTable(stretches) {
  if (stretches.length === 0) return note("No GPU was held idle in this period.");
  return table("Idle ranking", stretches, [
    ["User", (one) => one.user ?? unowned],
    ["", (one) => bar(stretches[0].gpu_seconds, [["held-idle", one.gpu_seconds]]), "gauge minor"],
    ["Wasted", (one) => hours("gpu", one.gpu_seconds), "figure"],
    ["Job", jobLink],
    ["Queue", (one) => shortQueue(one.queue), "minor"],
    ["Device", (one) => [nodeLink(one.node), one.gpu != null && ` GPU ${one.gpu}`]],
    ["From", (one) => moment(one.start)],
    ["Until", (one) => (one.ongoing ? badge("held-idle") : moment(one.end))],
  ]);
}
