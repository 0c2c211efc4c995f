// What surrounds every view: the bar of sections, the theme and the state of the connection.
import { h } from "../lib/dom.js";
import { regularly } from "../lib/live.js";
import { href } from "../lib/route.js";
import { signOut } from "../lib/session.js";

/** @import {Live} from "../lib/live.js" */
/** @import {Route} from "../lib/route.js" */

const themeKey = "fleetload.theme";
const root = document.documentElement;
root.style.colorScheme = localStorage.getItem(themeKey) ?? "";

/** Switches between light and dark. Switching back follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.style.colorScheme = root.style.colorScheme === other ? "" : other;
  localStorage.setItem(themeKey, root.style.colorScheme);
}

export const brand = () => h("a", { class: "brand", href: href("fleet") }, h("img", { src: "icon.svg", alt: "" }), "fleetload");

/** @param {Map<string, {title: string}>} sections @param {Route} route @param {Live} live @param {Element[]} view */
export function shell(sections, route, live, view) {
  const links = [...sections].map(([name, { title }]) =>
    h("a", { href: href(name), "aria-current": name === route.section && "page" }, title),
  );
  const state = live.panel("state", regularly, async () => {
    const status = await live.call("status");
    return [
      Boolean(status.nodes_simulated) && h("span", { class: "badge reserved" }, "Simulated"),
      h("span", { class: "pulse", title: `fleetload ${status.version}` }, "Live"),
    ];
  });
  const tools = h(
    "div",
    { class: "tools" },
    state,
    h("button", {
      class: "plain theme",
      type: "button",
      title: "Light or dark",
      "aria-label": "Light or dark",
      onclick: switchTheme,
    }),
    h("button", { class: "plain", type: "button", onclick: () => signOut() }, "Sign out"),
  );
  return [
    h("header", { class: "top" }, h("div", {}, brand(), h("nav", { "aria-label": "Views" }, links), tools)),
    h("p", { class: "lost", role: "alert" }, "The aggregator does not answer, so these figures are old. Trying again…"),
    h("main", { id: route.path, tabindex: -1 }, view),
  ];
}
