// Everything on the page is built from nodes and text, never from markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** @param {Element} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/** @param {string} name @param {Attributes} attributes @param {Child[]} children */
export const html = (name, attributes, ...children) =>
  build(document.createElement(name), attributes, children);

/** @param {string} name @param {Attributes} attributes @param {Child[]} children */
export const svg = (name, attributes, ...children) =>
  build(document.createElementNS('http://www.w3.org/2000/svg', name), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes an element's content equal to `children`, and touches only what differs. A node that stays
 * keeps its focus, its selected text, and a press that has begun on it.
 * @param {string} id @param {Child[]} children
 */
export function fill(id, ...children) {
  patchChildren(byId(id), html('div', {}, ...children));
}

/** Nodes are taken to be the same if this is. @param {Node} node */
const identityOf = (node) =>
  `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;

/** @param {Node} target @param {Node} model */
function patchChildren(target, model) {
  const unused = [...target.childNodes];
  const nodes = [...model.childNodes].map((wanted) => {
    const index = unused.findIndex((node) => identityOf(node) === identityOf(wanted));
    const [node] = index < 0 ? [] : unused.splice(index, 1);
    if (node) patch(node, wanted);
    return node ?? wanted;
  });
  for (const node of unused) node.remove();
  nodes.forEach((node, index) => {
    const present = target.childNodes[index] ?? null;
    if (node !== present) target.insertBefore(node, present);
  });
}

/** @param {Node} node @param {Node} model */
function patch(node, model) {
  if (node.isEqualNode(model)) return;
  if (!(node instanceof Element && model instanceof Element)) {
    node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) node.setAttribute(name, value);
  patchChildren(node, model);
}

/**
 * Whether the reader is pointing at, touching or selecting in an element, so that its rows must
 * stay where they are.
 * @param {Element} element
 */
export function isInUse(element) {
  const selection = getSelection();
  const selected = selection?.type === 'Range' && element.contains(selection.anchorNode);
  return selected || element.matches(':hover, :active, :has(:focus-visible)');
}

/**
 * Sorts items as they were shown before, with the new ones after them.
 * @template Item
 * @param {readonly Item[]} latest @param {readonly Item[]} shown @param {(item: Item) => string} nameOf
 */
export function inOrderOf(latest, shown, nameOf) {
  const order = [...shown, ...latest].map(nameOf);
  return latest.toSorted((one, other) => order.indexOf(nameOf(one)) - order.indexOf(nameOf(other)));
}

/** A bar of coloured parts. @param {[kind: string, share: number][]} parts */
export function bar(parts) {
  let x = 0;
  const rectangles = parts.map(([kind, share]) => {
    x += share;
    return svg('rect', { class: kind, x: x - share, width: share, height: 1 });
  });
  const frame = { class: 'bar', viewBox: '0 0 1 1', preserveAspectRatio: 'none' };
  return svg('svg', { ...frame, 'aria-hidden': 'true' }, ...rectangles);
}

/** A legend's entry. @param {string} kind @param {Child[]} children */
export const key = (kind, ...children) => html('span', { class: `key ${kind}` }, ...children);
