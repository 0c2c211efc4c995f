// The pieces that every view is laid out with.
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";

/** @import {Content} from "../lib/dom.js" */

/** @param {string} title @param {{about?: Content, within?: [section: string, title: string], controls?: Content}} more */
export function heading(title, { about, within, controls } = {}) {
  const crumb = within && h("a", { class: "crumb", href: href(within[0]) }, `← ${within[1]}`);
  return h(
    "header",
    { class: "heading" },
    h("div", {}, crumb, h("h1", {}, title), about && h("p", {}, about)),
    h("div", { class: "controls" }, controls),
  );
}

/** @param {{title?: Content, about?: Content, controls?: Content}} top @param {Content[]} content */
export function card({ title, about, controls }, ...content) {
  const words = h("div", {}, h("h2", {}, title), about && h("p", {}, about));
  return h("section", { class: "card" }, title && h("header", {}, words, h("div", { class: "controls" }, controls)), ...content);
}

/** Lays things side by side, as many as fit. @param {"narrow" | "small" | "medium" | "wide"} width @param {Content[]} content */
export const columns = (width, ...content) => h("div", { class: `columns ${width}` }, ...content);

/** Says why there is nothing to show. @param {Content[]} content */
export const note = (...content) => h("p", { class: "note" }, ...content);

/** @param {string} label @param {string} value @param {{detail?: Content, tone?: string, link?: string}} more */
export function stat(label, value, { detail, tone, link } = {}) {
  const words = value.split(/(\s[A-Za-z-]+)/).map((word, i) => (i % 2 ? h("small", {}, word) : word));
  return h(
    link ? "a" : "div",
    { class: "stat", href: link },
    h("span", { class: "label" }, tone && swatch(tone), label),
    h("strong", {}, words),
    detail && h("span", { class: "detail" }, detail),
  );
}

/** @param {Content[]} content */
export const stats = (...content) => h("div", { class: "stats" }, ...content);

/** Lists the labelled facts that are known. @param {Record<string, Content>} list */
export function facts(list) {
  const known = Object.entries(list).filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    known.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))),
  );
}

/** @param {string} tone */
export const swatch = (tone) => h("i", { class: `swatch ${tone}` });

/** @param {{name: string, tone: string}[]} entries */
export const legend = (entries) =>
  h(
    "ul",
    { class: "legend" },
    entries.map(({ name, tone }) => h("li", {}, swatch(tone), name)),
  );

const tones = new Map(
  Object.entries({
    busy: ["up", "running", "ideal", "busy"],
    "held-idle": ["pending", "rescaling", "drained", "held-idle"],
    reserved: ["reserved"],
    fault: ["silent", "clash", "down", "failed", "insufficient", "out_of_memory", "out_of_time"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);

/** Shows the state of a node, GPU, job or pool. @param {string} state */
export const badge = (state) => h("span", { class: `badge ${tones.get(state) ?? "quiet"}` }, state.replace(/[-_]/g, " "));

/** @param {string} name */
export const nodeLink = (name) => h("a", { href: href("fleet", name) }, name);

/** @param {{job: string, task?: string, cluster?: string}} job */
export const jobLink = ({ job, task, cluster }) =>
  h("a", { class: "id", href: href("jobs", job, { cluster }), title: job }, task ?? job);
