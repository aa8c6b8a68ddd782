// Starts the page, and turns clicks and keys into commands.

import { copyAsCurl, probe, replay, replayTo, share } from "./actions.js";
import { signIn, watch } from "./client.js";
import { byId, find, messageOf, toast } from "./dom.js";
import { go, place } from "./place.js";
import { onPlaceChange, onRecordChange, openDelivery, rows, selectedDelivery, selectedId, toggleCredentials } from "./views.js";

/** @typedef {(source?: Element) => unknown} Command */

/**
 * Makes a command that acts on the selected delivery, and keeps that one open.
 * @param {(delivery: import("./actions.js").Delivery) => unknown} act
 * @returns {Command}
 */
const onDelivery = (act) => () => {
  const delivery = selectedDelivery();
  if (!delivery) return undefined;
  go({ id: delivery.id });
  return act(delivery);
};

/** @param {HTMLElement | undefined} row */
function select(row) {
  if (!row) return;
  go({ id: row.dataset.id });
  row.focus();
}

/** @param {1 | -1} step */
function move(step) {
  const all = rows();
  const row = all[all.findIndex((row) => row.dataset.id === selectedId()) + step];
  if (row) select(row);
  else document.getElementById(step > 0 ? "older" : "newer")?.click();
}

const search = find("#query", HTMLInputElement);

/** @type {Record<string, Command>} */
const commands = {
  older: () => move(1),
  newer: () => move(-1),
  last: () => select(rows().at(-1)),
  newest: () => (go({ id: "", before: "" }), byId("list").scrollTo(0, 0)),
  follow: () => (place().id || place().before ? commands.newest() : go({ id: selectedId() })),
  search: () => (search.focus(), search.select()),
  failures: () => go({ failures: place().failures ? "" : "1", before: "", id: "" }),
  why: () => go({ tab: "" }),
  request: () => go({ tab: "request" }),
  response: () => go({ tab: "response" }),
  attempts: () => go({ tab: "attempts" }),
  form: () => go({ form: { "": "raw", raw: "hex" }[place().form] ?? "" }),
  reveal: onDelivery(toggleCredentials),
  replay: onDelivery((delivery) => replay(delivery, false)),
  resign: onDelivery((delivery) => replay(delivery, true)),
  replayTo: onDelivery(replayTo),
  probe: onDelivery(probe),
  share: onDelivery(share),
  curl: onDelivery(copyAsCurl),
  copy: (source) => navigator.clipboard.writeText(source?.getAttribute("data-text") ?? "").then(() => toast("Copied")),
  help: () => find("#help-dialog", HTMLDialogElement).showModal(),
  close: (source) => source?.closest("dialog")?.close(),
};

/** @type {Record<string, string>} */
const keys = {
  j: "older", ArrowDown: "older", k: "newer", ArrowUp: "newer", g: "newest", G: "last", "/": "search", f: "failures",
  1: "why", 2: "request", 3: "response", 4: "attempts", v: "form", m: "reveal",
  r: "replay", R: "resign", p: "probe", s: "share", y: "curl", "?": "help",
};

/**
 * @param {string} name
 * @param {Element} [source]
 */
async function run(name, source) {
  try {
    await commands[name](source);
  } catch (error) {
    toast(messageOf(error));
  }
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const source = event.target.closest("[data-go], [data-do]");
  const [destination, command] = [source?.getAttribute("data-go"), source?.getAttribute("data-do")];
  // Whoever clicks in a delivery is reading it: the next arrival must not take its place.
  if (byId("detail").contains(event.target) && openDelivery()) go({ id: openDelivery()?.id });
  if (source) event.preventDefault();
  if (destination) go(Object.fromEntries(new URLSearchParams(destination)));
  if (source && command) run(command, source);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("app").hidden || document.querySelector("dialog[open]")) return;
  if (target === search) {
    if (key === "Enter" || key === "Escape" || key === "ArrowDown") byId("list").focus();
    return;
  }
  if (key === "Enter" && target instanceof Element && target.matches(".row")) setTimeout(() => byId("detail").focus());
  const scrolling = key.startsWith("Arrow") && target instanceof Node && byId("detail").contains(target);
  const moves = keys[key] === "older" || keys[key] === "newer";
  if (!Object.hasOwn(keys, key) || scrolling || (event.repeat && !moves)) return;
  event.preventDefault();
  run(keys[key]);
});

let typing = 0;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => go({ q: search.value, before: "", id: "" }), 150);
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = find("[name=token]", HTMLInputElement).value.trim();
  signIn(/token=(\w+)/.exec(typed)?.[1] ?? typed);
  location.reload();
});

// The printed link has the token. Take it out of the address bar, where it would be copied or seen.
const link = new URLSearchParams(location.search);
const [token, id] = [link.get("token"), link.get("id")];
if (token && "signedIn" in document.body.dataset) signIn(token); // An old link signs nobody out.
history.replaceState(null, "", id ? `/#${new URLSearchParams({ id })}` : `/${location.hash}`);

addEventListener("hashchange", onPlaceChange);
onPlaceChange();
watch(onRecordChange);
