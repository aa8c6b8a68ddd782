"""A receiver for the Cogneris scheme that keeps the whole contract. Flask and SQLite.

WEBHOOK_SECRETS="new old" INBOX=inbox.db PORT=3000 python3 receiver.py
"""

import base64
import hmac
import json
import os
import re
import sqlite3
import sys
import time
from contextlib import closing

from flask import Flask, request

MAX_BODY = 1 << 20
INBOX = os.environ.get("INBOX", "inbox.db")
KEYS = [base64.urlsafe_b64decode(secret + "==") for secret in os.environ["WEBHOOK_SECRETS"].split()]

app = Flask(__name__)

with closing(sqlite3.connect(INBOX)) as setup:
    setup.executescript("""
        PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, body BLOB NOT NULL);
        CREATE TABLE IF NOT EXISTS conflicts (id TEXT NOT NULL, body BLOB NOT NULL);
    """)


def genuine(header: str, body: bytes) -> bool:
    """Any signature may match any key, so that a secret can be rotated."""
    fields = [field.strip().partition("=") for field in header.split(",")]
    t = next((value for name, _, value in fields if name == "t"), "")
    if not re.fullmatch("[0-9]{1,12}", t) or not -60 <= time.time() - int(t) <= 300:
        return False
    given = [value.encode() for name, _, value in fields if name == "v1"]
    expected = [hmac.new(key, f"{t}.".encode() + body, "sha256").hexdigest().encode() for key in KEYS]
    return any(hmac.compare_digest(one, other) for one in given for other in expected)


def enqueue(delivery_id: str, body: bytes) -> None:
    """Record the id and the job in one transaction, for a worker to take later."""
    with closing(sqlite3.connect(INBOX)) as db, db:
        if db.execute("INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO NOTHING", (delivery_id, body)).rowcount:
            print("effect /webhooks", file=sys.stderr, flush=True)
        elif db.execute("SELECT body FROM jobs WHERE id = ?", (delivery_id,)).fetchone()[0] != body:
            db.execute("INSERT INTO conflicts VALUES (?, ?)", (delivery_id, body))


@app.post("/webhooks")
def receive() -> tuple[str, int]:
    body = request.stream.read(MAX_BODY + 1)
    if len(body) > MAX_BODY:
        return "too large", 413
    if not genuine(request.headers.get("Cogneris-Webhook-Signature", ""), body):
        return "invalid signature", 401
    try:
        delivery_id = request.headers["Cogneris-Webhook-Id"]
        json.loads(body)
    except (KeyError, ValueError):
        return "not an event", 400
    enqueue(delivery_id, body)  # If this raises, the answer is 500 and the sender retries.
    return "", 204


if __name__ == "__main__":
    app.run(host="127.0.0.1", port=int(os.environ.get("PORT", 3000)))
