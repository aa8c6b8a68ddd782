import base64
import json
import time

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel

from common import ENV, PORT, act, bug, dotted_signed, fields, github_signed, mac, recent, same, shopify_digest

app = FastAPI()


class GitHubEvent(BaseModel, extra="allow"):
    action: str


class PaddleEvent(BaseModel):
    event_id: str
    event_type: str
    data: dict


def finish(request, signed, body):
    if not signed:
        raise HTTPException(401, "Invalid signature")
    act(request.url.path, request.headers, json.loads(body))
    return {"status": "ok"}


def route(path, signed):
    @app.post(path)
    async def view(request: Request):
        body = await request.body()
        return finish(request, signed(request.headers, body), body)


def paddle_signed(headers, body):
    claim = fields(headers.get("paddle-signature"), ";")
    return recent(claim.get("ts")) and same(mac(ENV["PADDLE_WEBHOOK_SECRET"], claim["ts"], ":", body).hex(), claim.get("h1"))


def svix_prefix_signed(headers, body):
    secret, stamp = ENV["SVIX_WEBHOOK_SECRET"], headers.get("svix-timestamp")
    key = base64.b64decode(bug(secret, secret.removeprefix("whsec_")))
    expected = b"v1," + base64.b64encode(mac(key, f"{headers.get('svix-id')}.{stamp}.", body))
    return recent(stamp) and any(same(expected, entry) for entry in headers.get("svix-signature", "").split())


COGNERIS_KEY = base64.urlsafe_b64decode(ENV["COGNERIS_SIGNING_SECRET"] + "=")
AHEAD = bug(5.5 * 3600, 0)

route("/github/ok", github_signed)
route("/cogneris/ok", lambda h, body: dotted_signed(h.get("cogneris-webhook-signature"), COGNERIS_KEY, body))
route("/paddle/f-string", lambda h, body: paddle_signed(h, bug(f"{body}", body)))
route("/svix/prefix-decoded", svix_prefix_signed)
route("/stripe/local-time", lambda h, body: dotted_signed(h.get("stripe-signature"), ENV["STRIPE_WEBHOOK_SECRET"], body, time.time() + AHEAD))
route("/shopify/printed-digest", lambda h, body: same(bug(str, bytes.decode)(shopify_digest(body)), h.get("x-shopify-hmac-sha256")))


@app.post("/paddle/ok")
async def paddle(_event: PaddleEvent, request: Request):
    body = await request.body()
    return finish(request, paddle_signed(request.headers, body), body)


@app.post("/github/model-json")
async def github(event: GitHubEvent, request: Request):
    body = await request.body()
    return finish(request, github_signed(request.headers, bug(event.json(), body)), body)


@app.post("/linear/missing-field")
async def linear(request: Request):
    body = await request.body()
    signed = same(mac(ENV["LINEAR_WEBHOOK_SECRET"], body).hex(), request.headers.get("linear-signature"))
    if signed and (event := json.loads(body)).get("type") == "Issue":
        print(event["data"][bug("assignee", "title")])
    return finish(request, signed, body)


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="critical")
