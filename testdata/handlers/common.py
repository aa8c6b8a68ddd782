"""What the Python servers share."""

import base64
import hmac
import os
import sys
import time
from pathlib import Path

ENV = dict(line.split("=", 1) for line in Path(__file__).with_name("sample.env").read_text().splitlines())
ORIGIN = "https://hooks.example.test"
PORT = int(os.environ["PORT"])
HANDLED = [
    "invoice.paid", "issues", "/deploy", "user.created", "transaction.completed", "Issue",
    "contact.creation", "payment.captured", "com.cogneris.document.processed.v1",
]


def bug(wrong, right):
    """Marks a bug: the wrong value, or the right one when FIXED is set."""
    return right if os.environ.get("FIXED") else wrong


def as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def mac(key, *parts, digest="sha256"):
    return hmac.digest(as_bytes(key), b"".join(map(as_bytes, parts)), digest)


def same(expected, given):
    return hmac.compare_digest(as_bytes(expected), as_bytes(given or ""))


def recent(stamp, now=None, per_second=1):
    return (stamp or "").isdigit() and abs((now or time.time()) - int(stamp) / per_second) <= 300


def fields(header, separator=","):
    return dict(field.strip().partition("=")[::2] for field in (header or "").split(separator))


def dotted_signed(header, key, body, now=None):
    """Stripe's and Cogneris's scheme."""
    claim = fields(header)
    return recent(claim.get("t"), now) and same(mac(key, claim["t"], ".", body).hex(), claim.get("v1"))


def github_signed(headers, body):
    return same("sha256=" + mac(ENV["GITHUB_WEBHOOK_SECRET"], body).hex(), headers.get("x-hub-signature-256"))


def shopify_digest(body):
    return base64.b64encode(mac(ENV["SHOPIFY_API_SECRET"], body))


def act(route, headers, payload):
    """Does the business work, if this is an event that the application acts on."""
    event = payload[0] if isinstance(payload, list) and payload else payload
    event = event if isinstance(event, dict) else {}
    names = [headers.get("x-github-event"), *map(event.get, ["type", "event_type", "event", "command", "subscriptionType"])]
    if any(name in HANDLED for name in names) or "line_items" in event or "x-twilio-signature" in headers:
        sys.stderr.write(f"effect {route}\n")
        sys.stderr.flush()
