// Requests to whyhook. The token is kept in this origin's storage and never in
// a cookie, which the browser would also send to every other port on this host.

import { byId } from "./dom.js";

const storageKey = "whyhook-token";

/** @param {string} token */
export function signIn(token) {
  localStorage.setItem(storageKey, token);
}

/** The server's reason for not doing something. */
export class Refusal extends Error {}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function request(path, options = {}) {
  const headers = new Headers(options.headers);
  headers.set("Authorization", `Bearer ${encodeURIComponent(localStorage.getItem(storageKey) ?? "")}`);
  const response = await fetch(`/page/${path}`, { ...options, headers });
  if (response.status !== 429) {
    byId("app").hidden = response.status === 401;
    byId("sign-in").hidden = response.status !== 401;
  }
  if (response.status < 400) return response;
  /** @type {{detail: string}} */
  const problem = await response.json();
  throw new Refusal(problem.detail);
}

/**
 * @param {string} path
 * @param {Record<string, string | boolean>} body
 * @param {AbortSignal} [signal]
 */
export const post = (path, body, signal) => request(path, { method: "POST", body: JSON.stringify(body), signal });

/**
 * Yields a response's lines as they come.
 * @param {Response} response
 */
export async function* lines(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const whole = (partial + chunk.value).split("\n");
    partial = whole.pop() ?? "";
    yield* whole;
  }
}

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Calls onChange after each change, for as long as the page is open. A hidden
 * tab lets go of its connection, since a browser allows only six.
 * @param {() => void} onChange
 */
export async function watch(onChange) {
  let connection = new AbortController();
  document.addEventListener("visibilitychange", () => document.hidden && connection.abort());
  for (;;) {
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    connection = new AbortController();
    try {
      for await (const _ of lines(await request("changes", { signal: connection.signal }))) {
        byId("offline").hidden = true;
        onChange();
      }
    } catch {
      if (connection.signal.aborted) continue;
    }
    byId("offline").hidden = false;
    await sleep(1500);
  }
}
