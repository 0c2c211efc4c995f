// Reads a view's period from its URL.

/** @import {Route} from "./route.js" */

export const hour = 3_600_000;
export const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @type {Record<string, number>} */
const units = { s: 1000, m: hour / 60, h: hour, d: 24 * hour };

/** Reads a time as the aggregator does: without an offset it is local, even if it is only a date. @param {string} text */
export const parseTime = (text) => Date.parse(text.length === "2026-03-01".length ? `${text}T00:00` : text);

export class Period {
  /** @param {Route} route @param {string} [usual] The length when the URL gives no period. */
  constructor({ query: { since, from, to } }, usual) {
    /** What to tell an operation. */
    this.input = from ? { from, to, timezone } : { since: since ?? usual, timezone };
  }

  /** Returns its ends now, in Unix milliseconds. */
  span() {
    const { since, from, to } = this.input;
    const end = to ? parseTime(to) : Date.now();
    if (from) return { from: parseTime(from), to: end };
    const parts = [...(since ?? "").matchAll(/([\d.]+)([smhd])/g)];
    const length = parts.reduce((sum, [, n, unit]) => sum + Number(n) * units[unit], 0) || hour;
    return { from: Math.max(end - length, 0), to: end };
  }

  /** Returns a step that cuts it into at most a few dozen. */
  step() {
    const { from, to } = this.span();
    const hours = (to - from) / hour;
    return hours <= 2 ? "5m" : hours <= 72 ? "hour" : hours <= 24 * 92 ? "day" : "month";
  }
}
