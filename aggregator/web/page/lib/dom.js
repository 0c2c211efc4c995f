// Builds and updates elements. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Content */
/**
 * Attributes by name. `style` holds CSS properties, and those in `properties` are set on the element itself.
 * @typedef {Record<string, unknown> & {style?: Record<string, string>, onclick?: (e: Event) => void, onsubmit?: (e: Event) => void}} Attributes
 */

const properties = ["onclick", "oninput", "onsubmit", "spec"];

/** @param {Content[]} content */
function nodes(content) {
  return content
    .flat(2)
    .filter((leaf) => leaf !== false && leaf != null && leaf !== "")
    .map((leaf) => (leaf instanceof Node ? leaf : new Text(String(leaf))));
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element @param {Attributes} attributes @param {Content[]} content
 */
function fill(element, { style = {}, ...attributes }, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (properties.includes(name)) Reflect.set(element, name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...nodes(content));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export const h = (tag, attributes = {}, ...content) => fill(document.createElement(tag), attributes, content);

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export const svg = (tag, attributes = {}, ...content) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

/**
 * Makes an element's children like some new ones, keeping those that it can, and with them focus, selection and scrolling.
 * @param {Element} parent @param {Content} content
 */
export function patch(parent, content) {
  const wanted = nodes([content]);
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!alike(old, node)) old.replaceWith(node);
    else if (old instanceof HTMLElement || old instanceof SVGElement) update(old, /** @type {typeof old} */ (node));
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Node} a @param {Node} b */
const alike = (a, b) => a.nodeName === b.nodeName && Reflect.get(a, "id") === Reflect.get(b, "id");

/** @param {HTMLElement | SVGElement} old @param {HTMLElement | SVGElement} next */
function update(old, next) {
  if (old instanceof HTMLInputElement && next instanceof HTMLInputElement && old.defaultValue !== next.defaultValue) {
    old.value = next.defaultValue;
  }
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (value === old.getAttribute(name) || name === "open") continue;
    if (value === null) old.removeAttribute(name);
    // The content security policy forbids the attribute, and allows the object.
    else if (name === "style") old.style.cssText = next.style.cssText;
    else old.setAttribute(name, value);
  }
  for (const name of properties) {
    if (Reflect.get(old, name) !== Reflect.get(next, name)) Reflect.set(old, name, Reflect.get(next, name));
  }
  if (!next.hasAttribute("data-fills-itself")) patch(old, [...next.childNodes]);
}
