import { randomUUID } from "node:crypto";
import Fastify from "fastify";
import { act, address, bug, env, fields, githubSigned, hmac, recent, same, shopifySigned, slackSigned, stripeSigned } from "./common.mjs";

const app = Fastify({ genReqId: () => randomUUID() });

const parseJSON = app.getDefaultJsonParser("error", "error");
app.addContentTypeParser("application/json", { parseAs: "buffer" }, (request, bytes, done) => {
  request.bytes = bytes;
  parseJSON(request, bytes.toString(), done);
});
if (bug(false, true)) {
  app.addContentTypeParser("application/x-www-form-urlencoded", { parseAs: "buffer" }, (request, bytes, done) => {
    request.bytes = bytes;
    done(null, Object.fromEntries(new URLSearchParams(bytes.toString())));
  });
}

function route(path, signed, options = {}) {
  app.post(path, options, async (request, reply) => {
    if (!signed(request)) return reply.code(401).send({ error: "Unauthorized", requestId: request.id });
    act(path, request.headers, request.body);
    return { ok: true, requestId: request.id };
  });
}

const stripeEnvelope = { schema: { body: { type: "object", required: ["id", "type", "data"] } } };

route("/stripe/ok", (r) => stripeSigned(r.headers, r.bytes), stripeEnvelope);
route("/stripe/indented", (r) => stripeSigned(r.headers, bug(JSON.stringify(r.body, null, 2), r.bytes)), stripeEnvelope);
route("/shopify/ok", (r) => shopifySigned(r.headers, r.bytes));
route("/shopify/stringified", (r) => shopifySigned(r.headers, bug(JSON.stringify(r.body), r.bytes)));
route("/slack/no-form-parser", (r) => slackSigned(r.headers, r.bytes));
route("/github/body-limit", (r) => githubSigned(r.headers, r.bytes), { bodyLimit: bug(32 << 10, 25 << 20) });
route("/paddle/buffer-stringified", (r) => {
  const { ts, h1 } = fields(r.headers["paddle-signature"], ";");
  return recent(ts, 5) && same(hmac(env.PADDLE_WEBHOOK_SECRET, `${ts}:${bug(JSON.stringify(r.bytes), r.bytes)}`, "hex"), h1);
});

app.post("/stripe/unhandled-type", async (request, reply) => {
  if (!stripeSigned(request.headers, request.bytes)) return reply.code(400).send("Webhook Error: signature mismatch");
  if (request.body?.type !== bug("payment_intent.succeeded", "invoice.paid")) return reply.code(400).send();
  console.error("effect /stripe/unhandled-type");
  return { received: true };
});

await app.listen(address);
