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
 * Replaces an element's content. It keeps the focus, and leaves alone text that is being copied.
 * @param {string} id @param {Child[]} children
 */
export function fill(id, ...children) {
  const target = byId(id);
  const selection = getSelection();
  if (selection?.type === 'Range' && target.contains(selection.anchorNode)) return;
  const made = build(/** @type {Element} */ (target.cloneNode()), {}, children);
  if (made.isEqualNode(target)) return;
  const focused = target.contains(document.activeElement) && document.activeElement?.id;
  target.replaceChildren(...made.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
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
