// Charts of what `history` returns.
import { h } from "../lib/dom.js";
import { percent, resources } from "../lib/format.js";
import { chart } from "./chart.js";
import { columns } from "./layout.js";

/** @import {Figure} from "../lib/format.js" */
/** @import {Period} from "../lib/period.js" */

/** A point says only when its step starts, and lasts until the next. @param {api.Point[]} points @param {(point: api.Point) => Figure} value */
export function stepsOf(points, value) {
  const times = points.map((point) => Date.parse(point.time));
  const lastLength = times.length > 1 ? times[times.length - 1] - times[times.length - 2] : 60_000;
  return points.map((point, i) => ({ from: times[i], to: times[i + 1] ?? times[i] + lastLength, value: value(point) }));
}

/**
 * Shows each of the five dimensions now and over a period, with its peaks where the points have them.
 * @param {api.Measures} now @param {api.Point[]} points @param {Period} period @param {"short" | "medium"} height
 */
export function loadCharts(now, points, period, height) {
  const tiles = Object.entries(resources).map(([name, { label }]) => {
    const mean = { name: "Mean", tone: "busy", area: true, steps: stepsOf(points, (point) => point.load?.[name]) };
    const peak = { name: "Busiest minute", tone: "quiet thin", steps: stepsOf(points, (point) => point.peak?.[name]) };
    const series = points.some((point) => point.peak) ? [peak, mean] : [mean];
    return h(
      "figure",
      { class: "tile" },
      h("figcaption", {}, label, h("strong", {}, percent(now[name]), h("small", {}, " now"))),
      chart({ label: `${label} load`, span: period.span(), series, format: percent, top: 1, shape: "smooth" }, height),
    );
  });
  return columns("narrow", tiles);
}
