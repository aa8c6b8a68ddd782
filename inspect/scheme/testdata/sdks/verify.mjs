// @ts-check
// Reads signed requests as JSON on stdin, and prints for each what its provider's own SDK says:
// "ok", or why it refused.
import { text } from "node:stream/consumers";

/**
 * @typedef {{provider: string, secret: string, url: string, headers: Record<string, string>, body: string}} Delivery
 * @typedef {(d: Delivery) => Promise<unknown>} Verifier Refuses by throwing or by returning false.
 */

/** @param {Delivery} d */
const asRequest = (d) => new Request(d.url, { method: "POST", headers: d.headers, body: d.body });

/** @param {Delivery} d */
const formOf = (d) => Object.fromEntries(new URLSearchParams(d.body));

/** @type {Verifier} */
const standardWebhooks = async (d) => new (await import("standardwebhooks")).Webhook(d.secret).verify(d.body, d.headers);

/** @type {Record<string, Verifier>} */
const verifiers = {
  stripe: async (d) => (await import("stripe")).default.webhooks.constructEvent(d.body, d.headers["stripe-signature"], d.secret),
  github: async (d) => (await import("@octokit/webhooks-methods")).verify(d.secret, d.body, d.headers["x-hub-signature-256"]),
  slack: async (d) =>
    (await import("@slack/bolt")).default.isValidSlackRequest({
      signingSecret: d.secret,
      body: d.body,
      headers: {
        "x-slack-signature": d.headers["x-slack-signature"],
        "x-slack-request-timestamp": Number(d.headers["x-slack-request-timestamp"]),
      },
    }),
  async shopify(d) {
    await import("@shopify/shopify-api/adapters/web-api");
    const { shopifyApi, ApiVersion, LogSeverity } = await import("@shopify/shopify-api");
    const shopify = shopifyApi({
      apiKey: "key",
      apiSecretKey: d.secret,
      hostName: "example.test",
      apiVersion: Object.values(ApiVersion)[0],
      isEmbeddedApp: false,
      logger: { level: LogSeverity.Error, log: () => {} },
    });
    return (await shopify.webhooks.validate({ rawBody: d.body, rawRequest: asRequest(d) })).valid;
  },
  async twilio(d) {
    const { validateRequest, validateRequestWithBody } = (await import("twilio")).default;
    const signature = d.headers["x-twilio-signature"];
    return d.url.includes("bodySHA256")
      ? validateRequestWithBody(d.secret, signature, d.url, d.body)
      : validateRequest(d.secret, signature, d.url, formOf(d));
  },
  "standard-webhooks": standardWebhooks,
  svix: async (d) => new (await import("svix")).Webhook(d.secret).verify(d.body, d.headers),
  clerk: async (d) => (await import("@clerk/backend/webhooks")).verifyWebhook(asRequest(d), { signingSecret: d.secret }),
  resend: async (d) =>
    new (await import("resend")).Resend("re_key").webhooks.verify({
      payload: d.body,
      headers: { id: d.headers["svix-id"], timestamp: d.headers["svix-timestamp"], signature: d.headers["svix-signature"] },
      webhookSecret: d.secret,
    }),
  openai: async (d) => new (await import("openai")).default({ apiKey: "key" }).webhooks.unwrap(d.body, d.headers, d.secret),
  anthropic: async (d) =>
    new (await import("@anthropic-ai/sdk")).default({ apiKey: "key" }).beta.webhooks.unwrap(d.body, { headers: d.headers, key: d.secret }),
  // Supabase has no verifier of its own: its handlers take off the prefix and use this library.
  supabase: (d) => standardWebhooks({ ...d, secret: d.secret.replace("v1,whsec_", "") }),
  polar: async (d) => (await import("@polar-sh/sdk/2026-10")).webhooks.validateEvent(d.body, d.headers, d.secret),
  replicate: async (d) => (await import("replicate")).validateWebhook(asRequest(d), d.secret),

  // These have no published vector, and need code or a key pair.
  discord: async (d) =>
    (await import("discord-interactions")).verifyKey(d.body, d.headers["x-signature-ed25519"], d.headers["x-signature-timestamp"], d.secret),
  qstash: async (d) =>
    new (await import("@upstash/qstash")).Receiver({ currentSigningKey: d.secret, nextSigningKey: d.secret }).verify({
      signature: d.headers["upstash-signature"],
      body: d.body,
      url: d.url,
    }),
  async contentful(d) {
    const path = d.url.slice(new URL(d.url).origin.length);
    return (await import("@contentful/node-apps-toolkit")).verifyRequest(d.secret, { method: "POST", path, headers: d.headers, body: d.body });
  },
  async plivo(d) {
    const { "x-plivo-signature-v3": signature, "x-plivo-signature-v3-nonce": nonce } = d.headers;
    return (await import("plivo")).default.validateV3Signature("POST", d.url, nonce, d.secret, signature, formOf(d));
  },
  async braintree(d) {
    const { BraintreeGateway, Environment } = (await import("braintree")).default;
    const gateway = new BraintreeGateway({ environment: Environment.Sandbox, merchantId: "m", publicKey: "public_key", privateKey: d.secret });
    return gateway.webhookNotification.parse(formOf(d).bt_signature, formOf(d).bt_payload);
  },
};

/** @type {Delivery[]} */
const deliveries = JSON.parse(await text(process.stdin));
const verdicts = [];
for (const d of deliveries) {
  verdicts.push(await verifiers[d.provider](d).then((result) => (result === false ? "refused" : "ok"), String));
}
console.log(JSON.stringify(verdicts));
