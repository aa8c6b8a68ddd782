// Finding and updating elements. All HTML comes from the server's templates, which escape it.

/**
 * Returns an element that the page always has.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** @param {string} id */
export const byId = (id) => find(`#${id}`, HTMLElement);

/** @param {string} html */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Gives an element the children of another, changing only what differs, so that
 * focus, selected text, scrolling and open details outlive a live update.
 * @param {Element} shown
 * @param {Node} wanted
 */
export function morphChildren(shown, wanted) {
  const keyed = new Map([...shown.children].map((child) => [keyOf(child), child]));
  const spare = new Set(shown.childNodes);
  let next = shown.firstChild;
  for (const child of [...wanted.childNodes]) {
    const key = keyOf(child);
    const fits = next?.nodeName === child.nodeName && keyOf(next) === null;
    const match = key === null ? (fits ? next : null) : keyed.get(key);
    if (match && spare.delete(match)) {
      morph(match, child);
      next = match.nextSibling;
    } else {
      shown.insertBefore(child, next);
    }
  }
  for (const node of spare) node.remove();
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
export function morph(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element)) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  morphChildren(shown, wanted);
}

let toastTimer = 0;

/**
 * Tells the result of an action, for as long as it takes to read.
 * @param {...(string | Node)} content
 */
export function toast(...content) {
  const box = byId("toast");
  box.replaceChildren(...content);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), 3000 + 50 * box.innerText.length);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
