import { h } from "../lib/dom.js";

/** @import {Content} from "../lib/dom.js" */

/**
 * A column's kind is its cells' class: a figure is aligned right, a gauge is wide, and a minor one is left out on a phone.
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Content, kind?: string]} Column
 */

/**
 * @template Row
 * @param {string} label @param {Row[]} rows @param {Column<Row>[]} columns
 */
export function table(label, rows, columns) {
  const head = h(
    "tr",
    {},
    columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(row))),
    ),
  );
  return h("div", { class: "scrolls" }, h("table", { "aria-label": label }, h("thead", {}, head), h("tbody", {}, body)));
}
