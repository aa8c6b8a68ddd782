// Checks the labels, with a signer that shares no code with whyhook: a broken handler
// drops a genuine delivery, takes it once its marked bugs are fixed, and none takes a forged one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hmac, ORIGIN } from "./common.mjs";

process.chdir(import.meta.dirname);
const [servers, cases, deliveries] = ["servers", "cases", "deliveries"].map((name) => JSON.parse(readFileSync(`${name}.json`, "utf8")));

const signers = {
  stripe: ({ key, body, t }) => ({ "Stripe-Signature": `t=${t},v1=${hmac(key, `${t}.${body}`, "hex")}` }),
  cogneris: ({ key, body, t }) => ({ "Cogneris-Webhook-Signature": `t=${t},v1=${hmac(Buffer.from(key, "base64url"), `${t}.${body}`, "hex")}` }),
  paddle: ({ key, body, t }) => ({ "Paddle-Signature": `ts=${t};h1=${hmac(key, `${t}:${body}`, "hex")}` }),
  github: ({ key, body }) => ({ "X-Hub-Signature-256": `sha256=${hmac(key, body, "hex")}` }),
  shopify: ({ key, body }) => ({ "X-Shopify-Hmac-Sha256": hmac(key, body, "base64") }),
  linear: ({ key, body }) => ({ "Linear-Signature": hmac(key, body, "hex") }),
  razorpay: ({ key, body }) => ({ "X-Razorpay-Signature": hmac(key, body, "hex") }),
  square: ({ key, body, url }) => ({ "X-Square-HmacSha256-Signature": hmac(key, url + body, "base64") }),
  slack: ({ key, body, t }) => ({ "X-Slack-Request-Timestamp": t, "X-Slack-Signature": `v0=${hmac(key, `v0:${t}:${body}`, "hex")}` }),
  hubspot: ({ key, body, t, url }) => ({ "X-HubSpot-Request-Timestamp": t * 1000, "X-HubSpot-Signature-v3": hmac(key, `POST${url}${body}${t * 1000}`, "base64") }),
  svix: ({ key, body, t }) => ({
    "svix-id": "msg_1", "svix-timestamp": t,
    "svix-signature": `v1,${hmac(Buffer.from(key.slice(6), "base64"), `msg_1.${t}.${body}`, "base64")}`,
  }),
  twilio: ({ key, body, url }) => ({
    "X-Twilio-Signature": hmac(key, url + [...new URLSearchParams(body)].sort(([a], [b]) => (a < b ? -1 : 1)).flat().join(""), "base64", "sha1"),
  }),
};

async function send(port, path, headers, body) {
  const sent = request({ host: "127.0.0.1", port, path, method: "POST", agent: false, headers: { Host: new URL(ORIGIN).host, ...headers } });
  const [answer] = await once(sent.end(body), "response");
  await once(answer.resume(), "end");
  return answer.statusCode;
}

function deliver(port, { route, query, provider, padding = 0 }, key) {
  const path = query ? `${route}?${query}` : route;
  const body = deliveries[provider].body.replace("{padding}", "x".repeat(padding)).replace(/(?<="webhookTimestamp":)\d+/, Date.now());
  const signature = signers[provider]({ key, body, t: Math.floor(Date.now() / 1000), url: ORIGIN + path });
  return send(port, path, { ...deliveries[provider].headers, ...signature }, body);
}

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

async function check(name, fixed, log) {
  const [port, [program, ...args]] = [await freePort(), servers[name].cmd];
  const env = { ...process.env, PORT: port, PYTHONDONTWRITEBYTECODE: "1", ...(fixed && { FIXED: "1" }) };
  const server = spawn(program, args, { env, stdio: ["ignore", "ignore", openSync(log, "w")] });
  try {
    while (!(await send(port, "/", {}, "").catch(() => 0))) {
      if (server.exitCode !== null) throw new Error(readFileSync(log, "utf8"));
      await sleep(100);
    }
    for (const handler of cases.filter((c) => c.server === name)) {
      const effects = () => readFileSync(log, "utf8").split(`effect ${handler.route}\n`).length - 1;
      await deliver(port, handler, "whsec_Zm9yZ2VkIGZvcmdlZA");
      const forged = effects();
      const status = await deliver(port, handler, handler.secret);
      const works = fixed || handler.kind === "ok";
      const right = forged === 0 && effects() === Number(works) && (!works || status < 300);
      if (!right) process.exitCode = 1;
      if (!right || !fixed) console.log(right ? "as labelled" : "MISLABELLED", status, name + handler.route, fixed ? "(fixed)" : "");
    }
  } finally {
    server.kill("SIGKILL");
  }
}

const scratch = mkdtempSync(join(tmpdir(), "handlers-"));
for (const name of Object.keys(servers)) {
  for (const fixed of [false, true]) await check(name, fixed, join(scratch, `${name}-${fixed}`));
}
rmSync(scratch, { recursive: true });
