// What a pipeline's next run should ask for.
import { h } from "../lib/dom.js";
import { count, duration, percent, resources, scheduled, share } from "../lib/format.js";
import { snippet } from "../parts/controls.js";
import { columns, note, stat, stats } from "../parts/layout.js";

/** @import {Figure} from "../lib/format.js" */

/** @param {string} label @param {Figure} advised @param {Figure} asked @param {(n: Figure) => string} format */
function change(label, advised, asked, format) {
  const ratio = share(advised, asked);
  if (ratio === null) return stat(label, format(advised), { detail: "none was given" });
  const difference = `${percent(Math.abs(ratio - 1))} ${ratio < 1 ? "less" : "more"} than ${format(asked)}`;
  return stat(label, format(advised), { detail: ratio === 1 ? "as asked" : difference });
}

/** The aggregator's messages are written to follow a colon. @param {string} text */
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");

/** @param {api.Pipeline} pipeline */
export function nextRequest({ request, asked, confidence, notes }) {
  const remarks = [confidence, ...notes].map((text) => note(sentence(text)));
  if (!request) return remarks;
  const each = request.nodes > 1 ? `, on each of ${count(request.nodes, "node")}` : "";
  return [
    stats(
      scheduled
        .filter((name) => request.resources?.[name])
        .map((name) =>
          change(resources[name].label + each, request.resources?.[name], asked.resources?.[name], resources[name].amount),
        ),
      change("Time limit", request.time_limit_seconds, asked.time_limit_seconds, duration),
    ),
    h("div", {}, remarks),
    columns("wide", snippet("For Slurm", request.sbatch), snippet("For Kubernetes", request.kubernetes)),
  ];
}
