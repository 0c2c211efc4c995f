// Turns series into SVG paths. Where a series has no value there is a gap, which no line crosses.

/** @typedef {{from: number, to: number, value: number | null | undefined}} Step */
/** @typedef {{from: number, to: number, value: number}} Known */
/** @typedef {{x: (time: number) => number, y: (value: number) => number}} Scales */

/** Splits steps at their gaps. @param {Step[]} steps */
function unbroken(steps) {
  /** @type {Known[][]} */
  const runs = [];
  let end = Number.NEGATIVE_INFINITY;
  for (const { from, to, value } of steps) {
    if (value == null) continue;
    if (from > end) runs.push([]);
    runs[runs.length - 1].push({ from, to, value });
    end = to;
  }
  return runs;
}

/**
 * Returns the line along some steps, and the area under it. A smooth line joins their middles.
 * @param {Step[]} steps @param {Scales} scales @param {boolean} smooth
 */
export function outline(steps, { x, y }, smooth) {
  /** @param {number} time @param {number} value */
  const point = (time, value) => `${x(time).toFixed(1)} ${y(value).toFixed(1)}`;
  let line = "";
  let area = "";
  for (const run of unbroken(steps)) {
    const [first, last] = [run[0], run[run.length - 1]];
    const middle = run.flatMap((s) =>
      smooth ? [point((s.from + s.to) / 2, s.value)] : [point(s.from, s.value), point(s.to, s.value)],
    );
    const path = `M${[point(first.from, first.value), ...middle, point(last.to, last.value)].join("L")}`;
    line += path;
    area += `${path}L${point(last.to, 0)}L${point(first.from, 0)}Z`;
  }
  return { line, area };
}

/** Returns a column for each step, which stands on a base. @param {Step[]} steps @param {number[]} bases @param {Scales} scales */
export function columns(steps, bases, { x, y }) {
  return steps
    .map(({ from, to, value }, i) => {
      const gap = Math.min((x(to) - x(from)) * 0.12, 3);
      return value ? `M${x(from) + gap} ${y(bases[i])}V${y(bases[i] + value)}H${x(to) - gap}V${y(bases[i])}Z` : "";
    })
    .join("");
}
