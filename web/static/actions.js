// Replay, probe and share, with their dialogs.

import { lines, post, request } from "./client.js";
import { byId, find, messageOf, parse, toast } from "./dom.js";
import { go } from "./place.js";

/** @typedef {{id: string, target: string}} Delivery */

/** A modal form about one delivery. */
class Dialog {
  /**
   * @param {string} name
   * @param {Delivery} delivery
   * @param {(dialog: Dialog) => Promise<void>} submit
   */
  constructor(name, delivery, submit) {
    this.element = find(`#${name}-dialog`, HTMLDialogElement);
    this.form = find("form", HTMLFormElement, this.element);
    this.alert = find("[role=alert]", HTMLElement, this.form);
    this.button = find(".primary", HTMLButtonElement, this.form);
    const closing = new AbortController();
    this.closed = closing.signal;

    this.form.reset();
    [this.alert.hidden, this.button.disabled] = [true, false];
    const to = this.form.elements.namedItem("to");
    if (to instanceof HTMLInputElement && delivery.target) to.placeholder = delivery.target;
    else if (to instanceof HTMLInputElement) [to.placeholder, to.value] = ["3000, or a URL", byId("status").dataset.target ?? ""];
    this.element.onclose = () => closing.abort();
    this.form.onsubmit = async (event) => {
      event.preventDefault();
      this.button.disabled = true;
      await this.attempt(() => submit(this));
      if (!this.closed.aborted) this.button.disabled = false;
    };
    this.element.showModal();
  }

  /** Returns each named field: a checkbox as a boolean, and the others as text. */
  values() {
    /** @type {Record<string, string | boolean>} */
    const values = {};
    for (const input of this.form.querySelectorAll("input")) {
      if (input.type !== "radio" || input.checked) values[input.name] = input.type === "checkbox" ? input.checked : input.value.trim();
    }
    return values;
  }

  /**
   * Does some work, and shows why if it fails.
   * @param {() => Promise<void>} work
   */
  async attempt(work) {
    this.alert.hidden = true;
    try {
      await work();
    } catch (error) {
      if (error instanceof DOMException && error.name === "AbortError") return;
      [this.alert.textContent, this.alert.hidden] = [messageOf(error), false];
    }
  }
}

/**
 * @param {Delivery} delivery
 * @param {Record<string, string | boolean>} options
 */
async function sendReplay(delivery, options) {
  const response = await post(`deliveries/${delivery.id}/replay`, options);
  toast(parse(await response.text()));
}

/**
 * @param {Delivery} delivery
 * @param {boolean} resign
 */
export async function replay(delivery, resign) {
  if (!delivery.target) return replayTo(delivery, resign);
  toast(`Replaying #${delivery.id}…`);
  await sendReplay(delivery, { resign });
}

/** @param {Delivery} delivery */
export function replayTo(delivery, resign = false) {
  const { form } = new Dialog("replay", delivery, async (dialog) => {
    await sendReplay(delivery, dialog.values());
    if (!dialog.closed.aborted) dialog.element.close();
  });
  find("[name=resign]", HTMLInputElement, form).checked = resign;
}

/** @param {string} textContent */
const listItem = (textContent) => Object.assign(document.createElement("li"), { textContent });

/**
 * Shows what a probe would send, and sends it only when told to.
 * @param {Delivery} delivery
 */
export function probe(delivery) {
  const [plan, progress, result] = [byId("probe-plan"), byId("probe-progress"), byId("probe-result")];
  /** @param {"asking" | "running" | "done"} stage */
  const show = (stage) => {
    byId("probe-options").hidden = byId("probe-start").hidden = stage !== "asking";
    progress.hidden = stage !== "running";
    byId("probe-close").textContent = { asking: "Cancel", running: "Stop", done: "Close" }[stage];
    if (stage !== "asking") byId("probe-close").focus({ preventScroll: true });
  };
  for (const part of [plan, progress, result]) part.replaceChildren();
  show("asking");

  const dialog = new Dialog("probe", delivery, async () => {
    const response = await post(`deliveries/${delivery.id}/probe`, dialog.values(), dialog.closed);
    show("running");
    try {
      for await (const line of lines(response)) {
        /** @type {{label?: string, error?: string, result?: string}} */
        const event = JSON.parse(line);
        if (event.error) throw new Error(event.error);
        if (event.result) result.replaceChildren(parse(event.result));
        if (event.label) progress.append(listItem(event.label));
        progress.scrollTop = progress.scrollHeight;
      }
    } finally {
      show("done");
      go({ tab: "" });
    }
  });

  // The button works only while the plan on screen is that of the fields.
  let planning = new AbortController();
  const showPlan = () =>
    dialog.attempt(async () => {
      planning.abort();
      planning = new AbortController();
      const signal = AbortSignal.any([planning.signal, dialog.closed]);
      [dialog.button.disabled, plan.ariaBusy] = [true, "true"];
      const text = await (await post(`deliveries/${delivery.id}/plan`, dialog.values(), signal)).text();
      plan.replaceChildren(...text.split("\n").map(listItem));
      [dialog.button.disabled, plan.ariaBusy] = [false, "false"];
    });
  dialog.form.oninput = showPlan;
  showPlan().then(() => dialog.button.focus());
}

/**
 * @param {Delivery} delivery
 * @param {string} format
 */
async function fetchShared(delivery, format, noBody = false) {
  const response = await request(`deliveries/${delivery.id}/share?${new URLSearchParams({ format, noBody: noBody ? "1" : "" })}`);
  /** @type {{file: string, notes: string}} */
  const { file, notes } = await response.json();
  const binary = atob(file);
  const bytes = new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
  return { file: new Blob([bytes], { type: "application/octet-stream" }), notes: parse(notes) };
}

/** @param {Delivery} delivery */
export function share(delivery) {
  new Dialog("share", delivery, async (dialog) => {
    const { format, noBody } = dialog.values();
    const { file, notes } = await fetchShared(delivery, String(format), Boolean(noBody));
    const name = `whyhook-${delivery.id}.${format === "curl" ? "sh" : format}`;
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    dialog.element.close();
    toast(`Saved ${name}`, notes);
  });
}

/** @param {Delivery} delivery */
export async function copyAsCurl(delivery) {
  const { file, notes } = await fetchShared(delivery, "curl");
  await navigator.clipboard.writeText(await file.text());
  toast("Copied as curl", notes);
}
