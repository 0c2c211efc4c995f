// Shows the view that the URL names, or the sign-in form.
import { patch } from "./lib/dom.js";
import { Live } from "./lib/live.js";
import { Route } from "./lib/route.js";
import * as session from "./lib/session.js";
import { card, heading, note } from "./parts/layout.js";
import { shell } from "./parts/shell.js";
import { fleetView } from "./views/fleet.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { nodeView } from "./views/node.js";
import { pipelineView } from "./views/pipeline.js";
import { pipelinesView } from "./views/pipelines.js";
import { poolsView } from "./views/pools.js";
import { queuesView } from "./views/queues.js";
import { signInView } from "./views/signin.js";
import { usageView } from "./views/usage.js";

/** @typedef {(route: Route, live: Live) => Element[]} View */

/** @type {Map<string, {title: string, list: View, item?: View}>} */
const sections = new Map([
  ["fleet", { title: "Fleet", list: fleetView, item: nodeView }],
  ["queues", { title: "Queues", list: queuesView }],
  ["jobs", { title: "Jobs", list: jobsView, item: jobView }],
  ["usage", { title: "Usage", list: usageView }],
  ["pools", { title: "Pools", list: poolsView }],
  ["pipelines", { title: "Pipelines", list: pipelinesView, item: pipelineView }],
]);

/** @type {View} */
const missingView = () => [heading("No such page"), card({}, note("Choose a view from the bar above."))];

/** @type {{live: Live, path: string} | undefined} */
let shown;

function show() {
  session.takeFromURL();
  const route = new Route(location.hash);
  const section = sections.get(route.section);
  const view = (route.item && section?.item) || section?.list || missingView;
  shown?.live.stop();
  if (!session.token()) {
    shown = undefined;
    document.body.classList.remove("offline");
    document.title = "Sign in · fleetload";
    document.body.replaceChildren(signInView());
    return;
  }
  const live = new Live();
  const page = shell(sections, route, live, view(route, live));
  document.title = [route.item, section?.title, "fleetload"].filter(Boolean).join(" · ");
  // If only the period or a filter has changed, the old figures stay until the new ones come.
  patch(document.body, page);
  if (shown?.path !== route.path) {
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  }
  shown = { live, path: route.path };
  live.start();
}

addEventListener("hashchange", show);
session.onChange(show);
show();
