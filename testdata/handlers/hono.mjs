import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { csrf } from "hono/csrf";
import { requestId } from "hono/request-id";
import { act, address, bug, env, githubSigned, hmac, ORIGIN, same, slackSigned, stripeSigned, recent } from "./common.mjs";

const app = new Hono();
app.use(requestId());
app.onError((error, c) => error.getResponse?.() ?? c.text("Internal Server Error", 500));
if (bug(true, false)) {
  app.use("/stripe/bearer", bearerAuth({ token: "fixture-session" }));
  app.use("/slack/csrf", csrf());
}

function route(path, signed) {
  app.post(path, async (c) => {
    const [headers, text] = [c.req.header(), await c.req.text()];
    if (!signed(headers, text, c)) return c.json({ message: "Bad Request" }, 400);
    act(path, headers, path.startsWith("/slack") ? Object.fromEntries(new URLSearchParams(text)) : JSON.parse(text));
    return c.body(null, 204);
  });
}

const svixText = env.SVIX_WEBHOOK_SECRET.slice("whsec_".length);
const svixKey = Buffer.from(svixText, "base64");

function svixSigned(headers, text, key = svixKey) {
  const expected = `v1,${hmac(key, `${headers["svix-id"]}.${headers["svix-timestamp"]}.${text}`, "base64")}`;
  return recent(headers["svix-timestamp"]) && (headers["svix-signature"] ?? "").split(" ").some((entry) => same(expected, entry));
}

const linearSigned = (headers, text, now) =>
  same(hmac(env.LINEAR_WEBHOOK_SECRET, text, "hex"), headers["linear-signature"]) &&
  Math.abs(now - JSON.parse(text).webhookTimestamp) <= 60_000;

route("/svix/ok", (headers, text) => svixSigned(headers, text));
route("/svix/not-awaited", (headers, text, c) => svixSigned(headers, bug(c.req.text(), text)));
route("/svix/key-as-text", (headers, text) => svixSigned(headers, text, bug(svixText, svixKey)));
route("/linear/ok", (headers, text) => linearSigned(headers, text, Date.now()));
route("/linear/seconds", (headers, text) => linearSigned(headers, text, bug(Date.now() / 1000, Date.now())));
route("/stripe/bearer", (headers, text) => stripeSigned(headers, text));
route("/slack/csrf", (headers, text) => slackSigned(headers, text));
route("/github/sha1", (headers, text) => githubSigned(headers, text, bug("sha1", "sha256")));
route("/square/request-url", (headers, text, c) =>
  same(hmac(env.SQUARE_WEBHOOK_SIGNATURE_KEY, bug(c.req.url, ORIGIN + c.req.path) + text, "base64"), headers["x-square-hmacsha256-signature"]));

serve({ fetch: app.fetch, port: address.port, hostname: address.host });
