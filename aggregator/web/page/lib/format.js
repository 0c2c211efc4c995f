// Writes figures with their units. What is unknown is a dash, never a zero.

/** @typedef {number | null | undefined} Figure */

export const unknown = "–";
/** Stands for the user of a workload that has none. */
export const unowned = "unowned";
const gib = 2 ** 30;

const formats = [0, 1, 2].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));

/** Writes about three significant digits, and every digit of a whole part. @param {Figure} n */
export const number = (n) => (n == null ? unknown : formats[Math.abs(n) >= 100 ? 0 : Math.abs(n) >= 1 ? 1 : 2].format(n));

/** @param {Figure} n @param {string} one */
export const count = (n, one, many = `${one}s`) => (n == null ? unknown : `${number(n)} ${number(n) === "1" ? one : many}`);

/** @param {Figure} ratio */
export const percent = (ratio) => (ratio == null ? unknown : `${Math.round(100 * ratio)}%`);

/** @param {Figure} part @param {Figure} whole */
export const share = (part, whole) => (part == null || !whole ? null : part / whole);

/** @param {Figure} n */
export function bytes(n) {
  if (n == null) return unknown;
  const power = n === 0 ? 3 : Math.min(Math.max(Math.floor(Math.log2(Math.abs(n)) / 10), 2), 5);
  return `${number(n / 1024 ** power)} ${["MiB", "GiB", "TiB", "PiB"][power - 2]}`;
}

const cents = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** A price list names no currency. @param {Figure} n */
export const money = (n) => (n == null ? unknown : cents.format(n));

/** @param {Figure} seconds */
export function duration(seconds) {
  if (seconds == null) return unknown;
  if (Math.round(seconds) < 60) return `${Math.max(Math.round(seconds), 0)} s`;
  const minutes = Math.round(seconds / 60);
  const hours = Math.round(minutes / 60);
  const [large, unit, small, part] =
    hours < 48 ? [Math.floor(minutes / 60), "h", minutes % 60, "min"] : [Math.floor(hours / 24), "d", hours % 24, "h"];
  return [large && `${large}\u00a0${unit}`, small && `${small}\u00a0${part}`].filter(Boolean).join("\u00a0");
}

/** The seconds from one time until another, or until now. @param {string | undefined} from @param {string} [to] */
export const between = (from, to) => (from ? ((to ? Date.parse(to) : Date.now()) - Date.parse(from)) / 1000 : null);

export const clock = new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit" });
export const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

/** Writes a time in the browser's zone, with its year if that is not this one. @param {string | number | null | undefined} time */
export function moment(time) {
  if (time == null) return unknown;
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? "" : ` ${date.getFullYear()}`;
  return `${day.format(date)}${year}, ${clock.format(date)}`;
}

/** @param {string} queue */
export const shortQueue = (queue) => queue.replace(/^root\./, "");

/**
 * How to show a resource. `unit` is what an axis counts in, and `hours` names that unit held for an hour.
 * @typedef {{label: string, amount: (n: Figure) => string, unit: number, hours: string}} Resource
 */

/** The five dimensions of load, in their usual order. @type {Record<string, Resource>} */
export const resources = {
  cpu: { label: "CPU", amount: (n) => count(n, "core"), unit: 1, hours: "core-h" },
  memory: { label: "Memory", amount: bytes, unit: gib, hours: "GiB-h" },
  disk: { label: "Disk", amount: bytes, unit: gib, hours: "GiB-h" },
  gpu: { label: "GPU", amount: (n) => count(n, "GPU"), unit: 1, hours: "GPU-h" },
  gpu_memory: { label: "GPU memory", amount: bytes, unit: gib, hours: "GiB-h" },
};

/** The resources that schedulers give out. */
export const scheduled = ["gpu", "cpu", "memory"];

/** @param {string} resource @param {Figure} seconds */
export function hours(resource, seconds) {
  const { unit, hours } = resources[resource];
  return seconds == null ? unknown : `${number(seconds / 3600 / unit)} ${hours}`;
}

/** Lists what a scheduler gave or was asked for. @param {api.Vector | null} vector */
export const amounts = (vector) =>
  scheduled.flatMap((name) => (vector?.[name] ? [resources[name].amount(vector[name])] : [])).join(" · ") || unknown;
