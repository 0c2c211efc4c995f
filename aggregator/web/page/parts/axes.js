// Chooses where the ticks of a chart go.
import { clock, day, duration } from "../lib/format.js";
import { hour } from "../lib/period.js";

/** Returns round values from zero to at least a top. @param {number} top @param {number} unit What is round: 1, or a GiB. */
export function valueTicks(top, unit) {
  const rough = (top || unit) / 4;
  const magnitude = 10 ** Math.floor(Math.log10(rough / unit));
  const step =
    unit > 1 ? 2 ** Math.ceil(Math.log2(rough)) : magnitude * ([1, 2, 2.5, 5].find((n) => n * magnitude >= rough) ?? 10);
  return Array.from({ length: Math.ceil((top || unit) / step - 1e-9) + 1 }, (_, i) => i * step);
}

const minute = hour / 60;
const steps = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 20_160, 43_200].map((n) => n * minute);

/**
 * Returns at most some number of round times, in the browser's zone or as time elapsed, with their labels.
 * @param {number} from @param {number} to @param {number} most @param {boolean} elapsed
 */
export function timeTicks(from, to, most, elapsed) {
  const rough = (to - from) / most;
  const step = steps.find((length) => length >= rough) ?? 24 * hour * Math.ceil(rough / (24 * hour));
  /** @param {number} time */
  const offset = (time) => (elapsed ? 0 : new Date(time).getTimezoneOffset() * minute);
  const ticks = [];
  for (let wall = Math.ceil((from - offset(from)) / step) * step; wall + offset(wall) <= to; wall += step) {
    const at = wall + offset(wall + offset(wall));
    ticks.push({ at, label: elapsed ? duration(at / 1000) : (wall % (24 * hour) === 0 ? day : clock).format(at) });
  }
  return ticks;
}
