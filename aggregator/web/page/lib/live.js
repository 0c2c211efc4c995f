// Keeps the panels of one view up to date by asking again.
import { call, Unreachable } from "./api.js";
import { h, patch } from "./dom.js";

/** @import {Input} from "./api.js" */
/** @import {Content} from "./dom.js" */

/**
 * Returns a panel's content. If part of it takes long, it can have the rest shown first.
 * @typedef {(preview: (content: Content) => void) => Promise<Content>} Render
 */

/** How many milliseconds to wait between questions: about the present, about recent history, and for reports. */
export const often = 3000;
export const regularly = 10_000;
export const seldom = 30_000;

// A panel waits at least this many times as long as its answer took, so open pages cannot swamp a large site.
const restFactor = 10;

export class Live {
  #stopped = new AbortController();
  /** @type {(() => void)[]} */
  #panels = [];
  /** @type {Map<string, Promise<unknown>>} */
  #asked = new Map();

  /**
   * Calls an operation. Panels that ask the same thing at the same time share the answer.
   * @template {keyof api.Results} Name
   * @param {Name} operation @param {Input} input
   */
  call(operation, input = {}) {
    const key = JSON.stringify([operation, input]);
    const answer = this.#asked.get(key) ?? call(operation, input, this.#stopped.signal).finally(() => this.#asked.delete(key));
    this.#asked.set(key, answer);
    return /** @type {Promise<api.Results[Name]>} */ (answer);
  }

  /**
   * Returns an element that is filled, again and again, with what a function returns.
   * @param {string} name Unique within the view. @param {number} pace @param {Render} render
   */
  panel(name, pace, render) {
    this.#panels.push(() => this.#follow(name, pace, render));
    return h("div", { class: "panel", id: `panel-${name}`, "aria-busy": "true", "data-fills-itself": true });
  }

  /** Starts the panels, which must be in the document. */
  start() {
    for (const follow of this.#panels) follow();
  }

  stop() {
    this.#stopped.abort();
  }

  /** @param {string} name @param {number} pace @param {Render} render */
  async #follow(name, pace, render) {
    const { signal } = this.#stopped;
    /** @param {Content} content */
    const show = (content) => {
      const panel = document.getElementById(`panel-${name}`);
      if (signal.aborted || !panel) return;
      patch(panel, content);
      panel.setAttribute("aria-busy", "false");
    };
    while (!signal.aborted) {
      const began = performance.now();
      const content = await render(show).catch((/** @type {Error} */ error) => error);
      const lost = content instanceof Unreachable;
      // Without the aggregator the last figures stay, and the style sheet marks them as old.
      if (!signal.aborted) document.body.classList.toggle("offline", lost);
      if (!lost) show(content instanceof Error ? h("p", { class: "failure", role: "alert" }, content.message) : content);
      await rest(lost ? often : Math.min(Math.max(pace, restFactor * (performance.now() - began)), 4 * seldom));
    }
  }
}

/** Waits for a time, and then until the page can be seen. @param {number} milliseconds */
async function rest(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
