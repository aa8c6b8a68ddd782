// Keeps the list and the open delivery in step with the place and the record.

import { Refusal, request, sleep } from "./client.js";
import { byId, find, morph, morphChildren, parse, toast } from "./dom.js";
import { place } from "./place.js";

/** A part of the page that loads one request at a time. */
class Loader {
  #load;
  #running = new AbortController();
  #busy = false;
  #stale = false;

  /** @param {(signal: AbortSignal) => Promise<void>} load */
  constructor(load) {
    this.#load = load;
  }

  /** Loads at once, for the user, and drops what was under way. */
  async now() {
    this.#running.abort();
    const { signal } = (this.#running = new AbortController());
    const began = performance.now();
    [this.#busy, this.#stale] = [true, false];
    // The watch says when whyhook is away, and loads again when it is back.
    await this.#load(signal).catch((error) => error instanceof Refusal && !byId("app").hidden && toast(error.message));
    // Resting longer than it worked, the page never takes much from the deliveries.
    await sleep(Math.min(Math.max(200, 4 * (performance.now() - began)), 5000));
    if (signal.aborted) return;
    this.#busy = false;
    if (this.#stale) this.now();
  }

  /** Loads when it has rested. */
  soon() {
    if (this.#busy) this.#stale = true;
    else this.now();
  }
}

export const rows = () => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".row"))];

export const selectedId = () => place().id || (rows()[0]?.dataset.id ?? "");

function markSelection() {
  const id = selectedId();
  for (const element of document.querySelectorAll("[data-id]")) {
    element.setAttribute("aria-current", String(element.getAttribute("data-id") === id));
  }
  const all = rows();
  const tabStop = all.find((row) => row.dataset.id === id) ?? all[0];
  for (const row of all) row.tabIndex = row === tabStop ? 0 : -1;
}

function listQuery() {
  const { q, failures, before } = place();
  return new URLSearchParams({ q, failures, before }).toString();
}

let listed = "";

const overview = new Loader(async (signal) => {
  const query = listQuery();
  const parts = parse(await (await request(`overview?${query}`, { signal })).text());
  for (const part of [...parts.children]) morph(byId(part.id), part);
  if (query !== listed) byId("list").scrollTop = 0;
  listed = query;
  markSelection();
  detail.soon();
});

let version = "";
let revealedId = "";

const detail = new Loader(async (signal) => {
  const [id, pane, { tab, form }] = [selectedId(), byId("detail"), place()];
  if (id !== revealedId) revealedId = "";
  const query = new URLSearchParams({ tab, form, reveal: revealedId });
  try {
    const response = id ? await request(`deliveries/${encodeURIComponent(id)}?${query}`, { signal, headers: { "If-None-Match": version } }) : null;
    if (response?.status === 304) return;
    const content = parse((await response?.text()) ?? "");
    if (openDelivery()?.id !== id) pane.scrollTop = 0;
    morphChildren(pane, content);
    version = response?.headers.get("ETag") ?? "";
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    pane.replaceChildren(parse('<p class="nothing"> <a href="#">Show all</a></p>'));
    pane.firstElementChild?.prepend(`${error.message}.`);
    version = "";
  }
});

/** Returns the delivery whose detail is on screen. */
export function openDelivery() {
  const article = document.querySelector("[data-delivery]");
  return article instanceof HTMLElement ? { id: article.dataset.delivery ?? "", target: article.dataset.target ?? "" } : null;
}

/** Returns the delivery that an action means: the chosen one, even if it is still loading, or else the one on screen. */
export function selectedDelivery() {
  const { id } = place();
  const row = rows().find((row) => row.dataset.id === id);
  return row ? { id, target: row.dataset.target ?? "" } : openDelivery();
}

export function toggleCredentials() {
  revealedId = revealedId ? "" : selectedId();
  detail.now();
}

export function onRecordChange() {
  overview.soon();
}

export function onPlaceChange() {
  const { q, failures, before, id } = place();
  const search = find("#query", HTMLInputElement);
  if (document.activeElement !== search) search.value = q;
  byId("failures").ariaPressed = String(Boolean(failures));
  byId("follow").ariaPressed = String(!id && !before);
  byId("app").classList.toggle("opened", Boolean(id));
  markSelection();
  if (listQuery() !== listed) overview.now();
  detail.now();
}
