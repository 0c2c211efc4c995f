// All that chooses what is shown is in the URL's fragment: #/SECTION/ITEM?QUERY.

/** @typedef {Record<string, string | number | null | undefined>} Changes */

/** @param {string} section @param {string} [item] @param {Changes} query */
export function href(section, item, query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `#/${section}${item ? `/${encodeURIComponent(item)}` : ""}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // It was typed, with a bare percent sign.
  }
}

export class Route {
  /** @param {string} hash */
  constructor(hash) {
    const [, section, item = "", query] = hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s) ?? [];
    this.section = section || "fleet";
    this.item = decode(item);
    this.path = href(this.section, this.item);
    /** @type {Record<string, string | undefined>} */
    this.query = Object.fromEntries(new URLSearchParams(query));
  }

  /** Links to this view with some of its query changed. An empty value is left out. @param {Changes} changes */
  with(changes) {
    return href(this.section, this.item, { ...this.query, ...changes });
  }

  /**
   * Returns a query's value if it is one of some choices, and otherwise the first of them.
   * @template {string} T
   * @param {string} name @param {readonly T[]} choices
   */
  oneOf(name, choices) {
    return choices.find((choice) => choice === this.query[name]) ?? choices[0];
  }
}
