// Controls. Those that choose what is shown do so by changing the URL.
import { download } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, number, resources, scheduled } from "../lib/format.js";
import { timezone } from "../lib/period.js";

/** @import {Input} from "../lib/api.js" */
/** @import {Content} from "../lib/dom.js" */
/** @import {Period} from "../lib/period.js" */
/** @import {Changes, Route} from "../lib/route.js" */

/** @param {string} label @param {Content[]} content */
const group = (label, ...content) => h("div", { class: "choices", role: "group", "aria-label": label }, ...content);

/** @param {string} text @param {string} href @param {boolean} chosen */
const option = (text, href, chosen) => h("a", { href, "aria-current": chosen && "true" }, text);

/** Chooses the value of one name in the query. The first is the default. @param {Route} route @param {string} name @param {[string, string][]} options */
export function choices(route, name, options) {
  const chosen = route.oneOf(
    name,
    options.map(([value]) => value),
  );
  return group(
    name,
    options.map(([value, text]) => option(text, route.with({ [name]: value, offset: "" }), value === chosen)),
  );
}

/** @param {Route} route */
export const resourceChoices = (route) =>
  choices(
    route,
    "resource",
    scheduled.map((name) => [name, resources[name].label]),
  );

/** A form that puts its fields in the query. @param {Route} route @param {Changes} also @param {Content[]} content */
function queryForm(route, also, ...content) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    form.closest("details")?.removeAttribute("open");
    location.hash = route.with({
      ...also,
      ...Object.fromEntries([...new FormData(form)].map(([k, v]) => [k, String(v).trim()])),
    });
  };
  return h("form", { onsubmit }, ...content);
}

/** @param {Route} route @param {string} name @param {string} label */
export function searchBox(route, name, label) {
  /** Clearing it needs no Enter. @param {Event} event */
  const oninput = ({ target }) => target instanceof HTMLInputElement && !target.value && target.form?.requestSubmit();
  const input = h("input", { type: "search", name, oninput, value: route.query[name], placeholder: label, "aria-label": label });
  return queryForm(route, { offset: "" }, input);
}

/** @param {number} time */
const localInput = (time) => new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

/** Chooses a length up to now, where the empty one is the present, or any two times. @param {Route} route @param {Period} period @param {string[]} lengths */
export function periodChoices(route, period, lengths) {
  const span = period.span();
  const custom = Boolean(period.input.from) && span.from < span.to;
  /** @param {string} label @param {"from" | "to"} name */
  const field = (label, name) =>
    h(
      "label",
      {},
      label,
      h("input", { type: "datetime-local", name, required: true, value: span.from < span.to && localInput(span[name]) }),
    );
  return group(
    "Period",
    lengths.map((since) =>
      option(
        since.replace(/\d+/, "$& ") || "Now",
        route.with({ since, from: "", to: "" }),
        !custom && since === (period.input.since ?? ""),
      ),
    ),
    h(
      "details",
      {},
      h("summary", { "aria-current": custom && "true" }, custom ? `${moment(span.from)} – ${moment(span.to)}` : "Custom"),
      queryForm(
        route,
        { since: "" },
        field("From", "from"),
        field("To", "to"),
        h("small", {}, `Times are in ${timezone}.`),
        h("button", { class: "primary" }, "Show"),
      ),
    ),
  );
}

/** @param {Route} route @param {{offset: number, size: number, total: number}} page @param {string} things */
export function pager(route, { offset, size, total }, things) {
  /** @param {string} text @param {number} to @param {boolean} exists */
  const turn = (text, to, exists) => h("a", { class: "button", href: exists && route.with({ offset: Math.max(to, 0) }) }, text);
  return (
    (offset > 0 || total > size) &&
    h(
      "nav",
      { class: "pager", "aria-label": "Pages" },
      h(
        "span",
        {},
        `${number(Math.min(offset + 1, total))}–${number(Math.min(offset + size, total))} of ${number(total)} ${things}`,
      ),
      turn("Previous", offset - size, offset > 0),
      turn("Next", offset + size, offset + size < total),
    )
  );
}

/** A button that says for a moment how its action went. @param {string} text @param {string} done @param {() => Promise<void>} act */
function actionButton(text, done, act) {
  /** @param {Event} event */
  const onclick = async (event) => {
    const button = /** @type {HTMLButtonElement} */ (event.currentTarget);
    button.textContent = await act().then(
      () => done,
      (/** @type {Error} */ error) => error.message,
    );
    setTimeout(() => button.replaceChildren(text), 4000);
  };
  return h("button", { type: "button", "aria-live": "polite", onclick }, text);
}

/** @param {"jobs" | "idle" | "usage" | "usage/fleet"} operation One that can answer in CSV. @param {Input} input */
export const csvButton = (operation, input) => actionButton("Download CSV", "Downloaded", () => download(operation, input));

/** Shows text to paste elsewhere. @param {string} label @param {string} text */
export function snippet(label, text) {
  const copy = actionButton("Copy", "Copied", async () => navigator.clipboard.writeText(text));
  return h("figure", { class: "snippet" }, h("figcaption", {}, label, copy), h("pre", { tabindex: 0 }, text));
}
