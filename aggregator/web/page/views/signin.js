import { h } from "../lib/dom.js";
import { refusal, signIn } from "../lib/session.js";
import { snippet } from "../parts/controls.js";
import { brand } from "../parts/shell.js";

export function signInView() {
  const input = h("input", { type: "password", name: "token", required: true, autofocus: true, autocomplete: "off" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(/** @type {HTMLInputElement} */ (input).value);
  };
  return h(
    "main",
    { class: "signin" },
    brand(),
    h(
      "form",
      { class: "card", onsubmit },
      h("h1", {}, "Sign in"),
      refusal && h("p", { class: "failure", role: "alert" }, refusal),
      h("label", {}, "Paste a reader token", input),
      h("button", { class: "primary" }, "Sign in"),
      snippet("To make one, on the aggregator", "fleetload token create --role reader"),
    ),
  );
}
