import querystring from "node:querystring";
import { bodyParser } from "@koa/bodyparser";
import Koa from "koa";
import { act, address, bug, env, hmac, ORIGIN, recent, same, shopifySigned, slackSigned, stripeSigned } from "./common.mjs";

function twilioSigned({ headers, rawBody }, url) {
  const form = new URLSearchParams(rawBody);
  form.sort();
  return same(hmac(env.TWILIO_AUTH_TOKEN, url + [...form].flat().join(""), "base64", "sha1"), headers["x-twilio-signature"]);
}

function hubspotSigned({ headers, rawBody }, url) {
  const time = headers["x-hubspot-request-timestamp"];
  return recent(time / 1000) && same(hmac(env.HUBSPOT_CLIENT_SECRET, `POST${url}${rawBody}${time}`, "base64"), headers["x-hubspot-signature-v3"]);
}

const verifiers = {
  "/slack/ok": (r) => slackSigned(r.headers, r.rawBody),
  "/slack/querystring": (r) => slackSigned(r.headers, bug(querystring.stringify(r.body), r.rawBody)),
  "/twilio/ok": (r) => twilioSigned(r, ORIGIN + r.url),
  "/twilio/query-dropped": (r) => twilioSigned(r, ORIGIN + bug(r.path, r.url)),
  "/hubspot/path-only": (r) => hubspotSigned(r, bug(r.url, ORIGIN + r.url)),
  "/razorpay/misspelt-variable": (r) =>
    same(hmac(`${bug(env.RAZORPAY_WEBOOK_SECRET, env.RAZORPAY_WEBHOOK_SECRET)}`, r.rawBody ?? "", "hex"), r.headers["x-razorpay-signature"]),
  "/shopify/hex-of-stringified": (r) => shopifySigned(r.headers, bug(JSON.stringify(r.body), r.rawBody), bug("hex", "base64")),
  "/stripe/quiet-carriage-return": (r) => stripeSigned(r.headers, r.rawBody, env.STRIPE_WEBHOOK_SECRET + bug("\r", "")),
};

const app = new Koa();
app.silent = true;
app.use(bodyParser());
app.use((ctx) => {
  const signed = verifiers[ctx.path];
  if (!signed || ctx.method !== "POST") return;
  const accepted = signed(ctx.request);
  if (!accepted && !ctx.path.includes("quiet")) ctx.throw(403);
  if (accepted) act(ctx.path, ctx.headers, ctx.request.body);
  ctx.body = { accepted, at: new Date().toISOString() };
});
app.listen(address);
