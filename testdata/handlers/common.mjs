// What the Node servers share.
import { createHmac, timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import { parseEnv } from "node:util";

export const env = parseEnv(readFileSync(new URL("sample.env", import.meta.url), "utf8"));
export const ORIGIN = "https://hooks.example.test";
export const address = { port: Number(process.env.PORT), host: "127.0.0.1" };

/** Marks a bug: the wrong value, or the right one when FIXED is set. */
export const bug = (wrong, right) => (process.env.FIXED ? right : wrong);

export const hmac = (key, text, encoding, hash = "sha256") => createHmac(hash, key).update(text).digest(encoding);
export const recent = (seconds, window = 300) => Math.abs(Date.now() / 1000 - Number(seconds)) <= window;

export function same(expected, given = "") {
  const [a, b] = [Buffer.from(expected), Buffer.from(given)];
  return a.length === b.length && timingSafeEqual(a, b);
}

export const fields = (header = "", separator = ",") =>
  Object.fromEntries(header.split(separator).map((field) => field.split("=")));

export function stripeSigned(headers, text, secret = env.STRIPE_WEBHOOK_SECRET) {
  const { t, v1 } = fields(headers["stripe-signature"]);
  return same(hmac(secret, `${t}.${text}`, "hex"), v1) && recent(t);
}

export function slackSigned(headers, text) {
  const time = headers["x-slack-request-timestamp"];
  return recent(time) && same(`v0=${hmac(env.SLACK_SIGNING_SECRET, `v0:${time}:${text}`, "hex")}`, headers["x-slack-signature"]);
}

export const shopifySigned = (headers, text, encoding = "base64") =>
  same(hmac(env.SHOPIFY_API_SECRET, text, encoding), headers["x-shopify-hmac-sha256"]);

export const githubSigned = (headers, text, hash = "sha256") =>
  same(`sha256=${hmac(env.GITHUB_WEBHOOK_SECRET, text, "hex", hash)}`, headers["x-hub-signature-256"]);

const HANDLED = new Set([
  "invoice.paid", "issues", "/deploy", "user.created", "transaction.completed", "payment.created",
  "Issue", "contact.creation", "payment.captured",
]);

/** Does the business work, if this is an event that the application acts on. */
export function act(route, headers, payload) {
  const event = (Array.isArray(payload) ? payload[0] : payload) ?? {};
  const names = [headers["x-github-event"], event.type, event.event_type, event.event, event.command, event.subscriptionType];
  if (names.some((name) => HANDLED.has(name)) || event.line_items || headers["x-twilio-signature"]) {
    console.error(`effect ${route}`);
  }
}
