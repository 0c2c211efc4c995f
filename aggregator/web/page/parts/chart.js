// A chart over time with axes, which shows its values under the pointer or the arrow keys.
import { h, patch, svg } from "../lib/dom.js";
import { clock, duration, moment } from "../lib/format.js";
import { timeTicks, valueTicks } from "./axes.js";
import { swatch } from "./layout.js";
import { columns, outline } from "./shapes.js";

/** @import {Figure} from "../lib/format.js" */
/** @import {Scales, Step} from "./shapes.js" */

/**
 * Series with one name are one entry in the legend, and a range of values under the pointer.
 * @typedef {{name: string, tone: string, steps: Step[], area?: boolean}} Series
 *
 * @typedef {object} Spec
 * @property {string} label
 * @property {{from: number, to: number}} span In milliseconds.
 * @property {Series[]} series
 * @property {(value: Figure) => string} format
 * @property {"smooth" | "steps" | "stacked"} shape Stacked series must have the same steps.
 * @property {number} [unit] See valueTicks.
 * @property {number} [top] The axis goes at least this high.
 * @property {boolean} [elapsed] Times count from the start of a run.
 */

const margin = { top: 8, right: 6, bottom: 22 };
const letterWidth = 6.4;

class Chart extends HTMLElement {
  /** @type {Spec | undefined} */
  #spec;
  /** The time whose values are shown. @type {number | undefined} */
  #cursor;
  #left = 0;
  #size = { width: 0, height: 0 };
  #resizes = new ResizeObserver(([{ contentRect }]) => {
    this.#size = contentRect;
    this.#draw();
  });

  constructor() {
    super();
    this.addEventListener("pointermove", (event) => this.#pointAt(event.clientX));
    this.addEventListener("pointerdown", (event) => this.#pointAt(event.clientX));
    this.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.#moveTo(undefined));
    this.addEventListener("blur", () => this.#moveTo(undefined));
    this.addEventListener("keydown", (event) => this.#press(event));
  }

  connectedCallback() {
    this.#resizes.observe(this);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
  }

  get spec() {
    return this.#spec;
  }

  set spec(spec) {
    this.#spec = spec;
    this.#draw();
  }

  /** @param {number | undefined} time */
  #moveTo(time) {
    this.#cursor = time;
    this.#draw();
  }

  /** @param {number} clientX */
  #pointAt(clientX) {
    if (!this.#spec) return;
    const { from, to } = this.#spec.span;
    const along = (clientX - this.getBoundingClientRect().left - this.#left) / (this.#size.width - this.#left - margin.right);
    this.#moveTo(along >= 0 && along < 1 ? from + along * (to - from) : undefined);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const times = (this.#spec?.series ?? []).flatMap(({ steps }) => steps.map((s) => (s.from + s.to) / 2)).sort((a, b) => a - b);
    const now = this.#cursor ?? Number.POSITIVE_INFINITY;
    const moves = new Map([
      ["ArrowLeft", times.findLast((time) => time < now) ?? times[0]],
      ["ArrowRight", times.find((time) => time > now) ?? times.at(-1)],
      ["Home", times[0]],
      ["End", times.at(-1)],
      ["Escape", undefined],
    ]);
    if (!moves.has(event.key) || event.altKey) return;
    event.preventDefault();
    this.#moveTo(moves.get(event.key));
  }

  #draw() {
    const [spec, { width, height }] = [this.#spec, this.#size];
    if (!spec || !width) return;
    const { from, to } = spec.span;
    const ticks = valueTicks(Math.max(highest(spec), spec.top ?? 0), spec.unit ?? 1);
    const left = 8 + letterWidth * Math.max(...ticks.map((value) => spec.format(value).length));
    const [right, bottom] = [width - margin.right, height - margin.bottom];
    /** @type {Scales} */
    const scales = {
      x: (time) => left + Math.min(Math.max((time - from) / (to - from), 0), 1) * (right - left),
      y: (value) => bottom - (value / ticks[ticks.length - 1]) * (bottom - margin.top),
    };
    const { x, y } = scales;
    const crowded = height < 130 && ticks.length === 5;
    const valueAxis = ticks
      .filter((_, i) => !crowded || i % 2 === 0)
      .flatMap((value) => [
        svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, spec.format(value)),
      ]);
    const timeAxis = timeTicks(from, to, Math.max((right - left) / (spec.elapsed ? 80 : 56), 2), Boolean(spec.elapsed)).flatMap(
      ({ at, label }) => [
        svg("line", { x1: x(at), x2: x(at), y1: bottom, y2: bottom + 4 }),
        svg(
          "text",
          { x: Math.min(x(at), width - (label.length * letterWidth) / 2), y: height - 4, "text-anchor": "middle" },
          label,
        ),
      ],
    );
    const at = this.#cursor;
    const empty = spec.series.every(({ steps }) => steps.every((step) => step.value == null));
    this.#left = left;
    patch(this, [
      svg(
        "svg",
        { width, height, "aria-hidden": "true" },
        svg("g", { class: "axes" }, valueAxis, timeAxis),
        svg("g", {}, paths(spec, scales)),
        empty && svg("text", { x: (left + right) / 2, y: bottom / 2 - 4, "text-anchor": "middle" }, "Not measured"),
        at !== undefined && svg("line", { class: "cursor", x1: x(at), x2: x(at), y1: margin.top, y2: bottom }),
      ),
      h("div", { role: "status" }, at !== undefined && readout(spec, at, x(at) / width)),
    ]);
  }
}
customElements.define("time-chart", Chart);

/** @param {Series[]} series @param {number} step */
const stackedAt = (series, step) => series.reduce((sum, { steps }) => sum + (steps[step].value ?? 0), 0);

/** @param {Spec} spec */
function highest({ series, shape }) {
  const values = series.flatMap(({ steps }) =>
    steps.map((step, i) => (shape === "stacked" ? stackedAt(series, i) : (step.value ?? 0))),
  );
  return values.reduce((a, b) => Math.max(a, b), 0);
}

/** @param {Spec} spec @param {Scales} scales */
function paths({ series, shape }, scales) {
  return series.flatMap(({ tone, steps, area }, n) => {
    if (shape === "stacked") {
      const bases = steps.map((_, i) => stackedAt(series.slice(0, n), i));
      return [svg("path", { class: `column ${tone}`, d: columns(steps, bases, scales) })];
    }
    const drawn = outline(steps, scales, shape === "smooth");
    return [
      svg("path", { class: `area ${tone}`, d: area ? drawn.area : "" }),
      svg("path", { class: `line ${tone}`, d: drawn.line }),
    ];
  });
}

/** @param {Series[]} series */
const distinct = (series) => [...new Map(series.map((one) => [one.name, one])).values()];

/** @param {Spec} spec @param {number} at @param {number} along Where the cursor is, from 0 to 1. */
function readout({ series, format, elapsed }, at, along) {
  /** @param {Series} one */
  const stepOf = (one) => one.steps.find(({ from, to }) => from <= at && at < to);
  const step = series.map(stepOf).find(Boolean);
  const end = step && (step.to - step.from < 86_400_000 ? clock.format(step.to) : moment(step.to));
  const when = elapsed ? `${duration(at / 1000)} in` : step ? `${moment(step.from)} – ${end}` : moment(at);
  const rows = distinct(series).map(({ name, tone }) => {
    const values = series.flatMap((one) => (one.name === name ? (stepOf(one)?.value ?? []) : []));
    const range = new Set([format(Math.min(...values)), format(Math.max(...values))]);
    return h("div", {}, swatch(tone), name, h("b", {}, values.length ? [...range].join(" – ") : "no data"));
  });
  return h(
    "div",
    { class: "readout", style: { left: `${100 * along}%`, translate: `${-100 * along}% -100%` } },
    h("p", {}, when),
    rows,
  );
}

/** @param {Spec} spec @param {"short" | "medium" | "tall"} height */
export function chart(spec, height) {
  const label = `${spec.label}. The arrow keys read its values.`;
  return h("time-chart", { spec, class: height, tabindex: 0, role: "group", "aria-label": label, "data-fills-itself": true });
}
