// Calls the aggregator's operations.
import { h } from "./dom.js";
import { signOut, token } from "./session.js";

/** @typedef {Record<string, string | number | string[] | undefined>} Input */

/** The aggregator did not answer, as opposed to refusing. */
export class Unreachable extends Error {}

/** @param {string} operation @param {Input} input @param {string} accept @param {AbortSignal} [signal] */
async function request(operation, input, accept, signal) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(input)) {
    for (const value of [values].flat()) if (value) query.append(name, String(value));
  }
  const headers = { Accept: accept, Authorization: `Bearer ${token()}` };
  const patience = AbortSignal.any([AbortSignal.timeout(120_000), ...(signal ? [signal] : [])]);
  const response = await fetch(`api/v1/${operation}?${query}`, { headers, signal: patience }).catch(() => undefined);
  signal?.throwIfAborted();
  if (response?.ok) return response;
  const failure = await response?.json().catch(() => undefined);
  if (!response || !failure?.error) throw new Unreachable("The aggregator does not answer.");
  if (response.status === 401 || response.status === 403) signOut(failure.error);
  throw new Error(failure.error);
}

/**
 * @template {keyof api.Results} Name
 * @param {Name} operation @param {Input} input @param {AbortSignal} signal
 * @returns {Promise<api.Results[Name]>}
 */
export async function call(operation, input, signal) {
  return (await request(operation, input, "application/json", signal)).json();
}

/** Saves an operation's result as the command line would print it in CSV. @param {string} operation @param {Input} input */
export async function download(operation, input) {
  const url = URL.createObjectURL(await (await request(operation, input, "text/csv")).blob());
  h("a", { href: url, download: `fleetload-${operation.replace("/", "-")}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
