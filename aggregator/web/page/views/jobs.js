// The list of jobs.
import { h } from "../lib/dom.js";
import { amounts, between, duration, moment, percent, resources, share, shortQueue, unknown, unowned } from "../lib/format.js";
import { often, seldom } from "../lib/live.js";
import { Period } from "../lib/period.js";
import { href } from "../lib/route.js";
import { bar } from "../parts/bar.js";
import { choices, csvButton, periodChoices, searchBox } from "../parts/controls.js";
import { badge, card, heading, jobLink, note } from "../parts/layout.js";
import { table } from "../parts/table.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const mostJobs = 100;

/** @param {Route} route @param {Live} live */
export function jobsView(route, live) {
  const period = new Period(route);
  const { job, cluster, user, queue, state } = route.query;
  const input = { job, cluster, user, queue, state, ...period.input };
  const pace = period.input.since || period.input.from ? seldom : often;
  const list = live.panel("jobs", pace, async () => jobTable(await live.call("jobs", { ...input, limit: mostJobs }), mostJobs));
  const filters = h(
    "div",
    { class: "controls filters" },
    searchBox(route, "job", "Job"),
    searchBox(route, "user", "User"),
    searchBox(route, "queue", "Queue"),
    choices(route, "state", [
      ["", "All"],
      ["running", "Running"],
      ["pending", "Pending"],
      ["completed", "Completed"],
      ["failed", "Failed"],
    ]),
    csvButton("jobs", input),
  );
  return [
    heading("Jobs", {
      about: "What each job asked for, and how much of it is used.",
      controls: periodChoices(route, period, ["", "1h", "24h", "7d"]),
    }),
    card({}, filters, list),
  ];
}

/** @param {api.Job} job @param {string} resource */
function useOf(job, resource) {
  const ratio = share(job.used?.[resource], job.resources?.[resource]);
  if (ratio === null) return h("span", { class: "faint" }, unknown);
  const { amount } = resources[resource];
  const title = `${amount(job.used?.[resource])} of ${amount(job.resources?.[resource])}`;
  return h("div", { class: "meter", title }, bar(1, [["busy", ratio]]), percent(ratio));
}

/** @param {api.Job[]} jobs Oldest first. @param {number} limit How many were asked for. */
export function jobTable(jobs, limit) {
  if (jobs.length === 0) return note("No job matches. One that has ended is found by choosing a period.");
  return [
    table("Jobs", jobs.toReversed(), [
      ["Job", (job) => [jobLink(job), h("small", { class: "id" }, job.name)]],
      ["State", (job) => [badge(job.state), h("small", { class: "id" }, job.reason)]],
      [
        "User",
        (job) => [
          job.user ? h("a", { href: href("jobs", "", { user: job.user }) }, job.user) : unowned,
          h("small", {}, shortQueue(job.queue)),
        ],
      ],
      ["Requested", (job) => amounts(job.resources), "minor"],
      ["GPU use", (job) => useOf(job, "gpu")],
      ["CPU use", (job) => useOf(job, "cpu")],
      ["Memory use", (job) => useOf(job, "memory")],
      [
        "Time",
        (job) => [
          duration(between(job.started ?? job.submitted, job.ended)),
          h("small", {}, job.started ? `from ${moment(job.started)}` : "in the queue"),
        ],
        "figure",
      ],
    ]),
    jobs.length >= limit && note(`These are the ${limit} most recent. A filter or a period finds others.`),
  ];
}
