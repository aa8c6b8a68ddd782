// @ts-check
// A receiver for the Cogneris scheme that keeps the whole contract. Node 26, no packages.
//   WEBHOOK_SECRETS="new old" INBOX=inbox PORT=3000 node receiver.mjs
import { createHash, createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { link, mkdir, open, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";

const MAX_BODY = 1 << 20;
const INBOX = process.env.INBOX ?? "inbox";
const KEYS = (process.env.WEBHOOK_SECRETS ?? "").split(/\s+/).filter(Boolean).map((s) => Buffer.from(s, "base64url"));
if (KEYS.length === 0) throw new Error("WEBHOOK_SECRETS is not set");

/** Any signature may match any key, so that a secret can be rotated. @param {string} header @param {Buffer} body */
function genuine(header, body) {
  const fields = header.split(",").map((field) => field.trim().split("="));
  const t = fields.find(([name]) => name === "t")?.[1] ?? "";
  const age = Date.now() / 1000 - Number(t);
  if (!/^\d+$/.test(t) || age > 300 || age < -60) return false;
  const given = fields.filter(([name]) => name === "v1").map(([, value]) => Buffer.from(value ?? ""));
  return KEYS.some((key) => {
    const expected = Buffer.from(createHmac("sha256", key).update(`${t}.`).update(body).digest("hex"));
    return given.some((one) => one.length === expected.length && timingSafeEqual(one, expected));
  });
}

/**
 * Queues the event as a file named for its id, for a worker to take later. link() fails on a name
 * that exists, so one atomic step records the id and the job. In a database, use a unique key.
 * @param {string} id @param {Buffer} body
 */
async function enqueue(id, body) {
  const job = join(INBOX, createHash("sha256").update(id).digest("hex"));
  const draft = join(INBOX, `.${randomUUID()}`);
  await writeFile(draft, body, { flush: true });
  try {
    await link(draft, job);
    console.error("effect /webhooks");
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EEXIST") throw error;
    if (!body.equals(await readFile(job))) await link(draft, `${job}.conflict-${randomUUID()}`);
  } finally {
    await rm(draft);
  }
  const folder = await open(INBOX);
  await folder.sync().finally(() => folder.close());
}

/** @param {import("node:http").IncomingMessage} req @returns {Promise<number>} the status */
async function receive(req) {
  if (req.method !== "POST" || req.url !== "/webhooks") return 404;
  const chunks = [];
  let size = 0;
  for await (const chunk of req) {
    if ((size += chunk.length) > MAX_BODY) return 413;
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (!genuine(String(req.headers["cogneris-webhook-signature"]), body)) return 401;
  const id = req.headers["cogneris-webhook-id"];
  if (!id) return 400;
  try {
    JSON.parse(body.toString());
  } catch {
    return 400;
  }
  await enqueue(String(id), body);
  return 204;
}

await mkdir(INBOX, { recursive: true });
createServer(async (req, res) => {
  const status = await receive(req).catch((error) => {
    console.error(error);
    return 500; // not stored, so ask for a retry
  });
  res.writeHead(status).end();
}).listen(Number(process.env.PORT ?? 3000), "127.0.0.1");
