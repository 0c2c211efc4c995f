import { h } from "../lib/dom.js";

/** @import {Figure} from "../lib/format.js" */

/**
 * Draws amounts end to end on a scale, with marks across them. The same figures must stand beside it as text.
 * @param {number} scale @param {[tone: string, amount: Figure][]} parts @param {[tone: string, at: Figure][]} marks
 */
export function bar(scale, parts, marks = []) {
  /** @param {number} amount */
  const along = (amount) => `${100 * Math.min(amount / (scale || 1), 1)}%`;
  return h(
    "div",
    { class: "bar", "aria-hidden": "true" },
    h(
      "div",
      {},
      parts.map(([tone, amount]) => (amount ?? 0) > 0 && h("i", { class: tone, style: { width: along(amount ?? 0) } })),
    ),
    marks.map(([tone, at]) => at != null && h("b", { class: tone, style: { left: along(at) } })),
  );
}
