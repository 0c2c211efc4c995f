// Keeps the token, in this browser's storage for the aggregator's origin.

const key = "fleetload.token";
const changes = new EventTarget();

/** Why the last token was given up, if the user did not ask for that. */
export let refusal = "";

export const token = () => localStorage.getItem(key);

/** Mail and chat programs break long lines, and a header can hold only ASCII. @param {string} text */
const store = (text) => localStorage.setItem(key, text.replace(/[^!-~]/g, ""));

/** Moves the token of a sign-in link out of the URL. */
export function takeFromURL() {
  const [, given] = location.hash.match(/^#token=(.*)/) ?? [];
  if (given === undefined) return;
  store(given);
  history.replaceState(null, "", "#/fleet");
}

/** @param {string} text */
export function signIn(text) {
  store(text);
  changes.dispatchEvent(new Event("change"));
}

export function signOut(why = "") {
  localStorage.removeItem(key);
  refusal = why;
  changes.dispatchEvent(new Event("change"));
}

/** Calls a function on signing in or out, in this tab or another. @param {() => void} listener */
export function onChange(listener) {
  changes.addEventListener("change", listener);
  addEventListener("storage", (event) => event.key === key && listener());
}
