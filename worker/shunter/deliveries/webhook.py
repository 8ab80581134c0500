"""`deliver: http`: a POST of the decision's JSON to `url`, signed as Standard Webhooks specifies.

`webhook-id` is the `delivery_id`, percent-encoded. The URL comes from the catalogue alone, and may not hold a password.
"""

import base64
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from string import punctuation
from typing import TYPE_CHECKING, Any, get_args
from urllib.parse import quote

import httpx
import orjson
from standardwebhooks import Webhook

from shunter.deliveries.http_calls import named_http_errors, url_problems
from shunter.deliveries.protocol import Delivery, Problem, Sender, SendFailed
from shunter.messages import Decision, ResultStatus
from shunter.settings import Settings
from shunter.tls import https_context
from shunter.tracing import trace_headers

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

DEFAULT_SECRET = "SHUNTER_WEBHOOK_SECRET"
# Room for a result whose artifacts are at their limit of 8 MiB.
MAX_RESPONSE_BYTES = 9 << 20
# The shortest secret that the specification allows.
_MIN_SECRET_BYTES = 24
# The specification forbids a full stop in `webhook-id`, because it separates the parts that are signed.
_SAFE_IN_ID = punctuation.replace(".", "").replace("%", "")


class WebhookDelivery(Delivery):
    keys = ("url", "secret_env")

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        return url_problems(destination)

    def endpoint(self, destination: "Destination") -> str:
        return destination.url or ""

    def connect(self, destination: "Destination", settings: Settings) -> Sender:
        _signers(destination)
        return WebhookSender(settings)


class WebhookSender:
    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.delivery_timeout
        self._http = httpx.Client(
            headers={"content-type": "application/json", "user-agent": "shunter", "accept-encoding": "identity"},
            timeout=self._timeout,
            limits=httpx.Limits(max_connections=None),
            follow_redirects=False,
            verify=https_context(),
        )

    def send(self, destination: "Destination", decision: Decision, payload: str) -> Mapping[str, Any] | None:
        assert destination.url
        give_up = time.monotonic() + self._timeout
        headers = _signed_headers(destination, decision.delivery_id, payload) | trace_headers(decision.traceparent)
        with (
            named_http_errors(self._timeout),
            self._http.stream("POST", destination.url, content=payload, headers=headers) as response,
        ):
            response.raise_for_status()
            body = _read_body(response, give_up)
        return _result(response, body, decision.wants_answer)


def _signers(destination: "Destination") -> list[Webhook]:
    """Return a signer for each secret in the destination's variable. There are two while a secret is being replaced."""
    variable = destination.secret_env or DEFAULT_SECRET
    secrets = os.environ.get(variable, "").split()
    if not secrets:
        raise SendFailed(f"{variable} is not set on the worker, and nothing is sent unsigned")
    with suppress(ValueError):
        keys = [base64.b64decode(secret.removeprefix("whsec_") + "==") for secret in secrets]
        if min(map(len, keys)) >= _MIN_SECRET_BYTES:
            return [Webhook(key) for key in keys]
    raise SendFailed(
        f"{variable} must be whsec_ and base64 of at least {_MIN_SECRET_BYTES} bytes, "
        "such as `openssl rand -base64 32` prints"
    )


def _signed_headers(destination: "Destination", delivery_id: str, payload: str) -> dict[str, str]:
    webhook_id = quote(delivery_id, _SAFE_IN_ID).replace(".", "%2E")
    now = datetime.now(UTC)
    return {
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signer.sign(webhook_id, now, payload) for signer in _signers(destination)),
    }


def _read_body(response: httpx.Response, give_up: float) -> bytes | None:
    """Return the body, or None if it is slow, broken or endless. That is no failure, as the message was accepted."""
    body = bytearray()
    try:
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES or time.monotonic() > give_up:
                return None
    except httpx.HTTPError:
        return None
    return bytes(body)


def _result(response: httpx.Response, body: bytes | None, wants_answer: bool) -> Mapping[str, Any] | None:
    """Return the result in a response, with its `reply` if the producer wants one. A 202 leaves the reply for later."""
    content = None
    with suppress(orjson.JSONDecodeError):
        content = orjson.loads(body or b"")
    fields = content if isinstance(content, dict) else {}
    if "jsonrpc" in fields and fields.get("error"):
        raise SendFailed("the endpoint answered with a JSON-RPC error; an A2A agent needs 'deliver: a2a'", retry=False)
    if not wants_answer or response.status_code == httpx.codes.ACCEPTED:
        return fields
    if body is None:
        return {"status": "failed", "detail": "the response broke off, or was too slow or too large"}
    for reply in (content, fields.get("reply"), fields.get("text")):
        if isinstance(reply, str):
            return fields | {"reply": reply}
    if fields.get("status") in get_args(ResultStatus):
        return fields
    return {"reply": body.decode(response.encoding or "utf-8", errors="replace")}
