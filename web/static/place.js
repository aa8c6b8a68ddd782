// What the page shows is kept in the URL's fragment, so that reload, back and a new tab all work.

/**
 * Each is "" by default. With no id, the page follows the newest delivery.
 * @typedef {Record<"q" | "failures" | "before" | "id" | "tab" | "form", string>} Place
 */

/** @returns {Place} */
export function place() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { q: "", failures: "", before: "", id: "", tab: "", form: "", ...given };
}

/**
 * Changes the place. Only leaving the list or its page is a step in the history.
 * @param {Partial<Place>} change
 */
export function go(change) {
  const from = place();
  const to = { ...from, ...change };
  const url = `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value))}`;
  if ((to.id && !from.id) || to.before !== from.before) location.assign(url);
  else location.replace(url);
}
