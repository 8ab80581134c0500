"""`deliver: http`: a POST of the decision's JSON to `url`, signed as Standard Webhooks specifies."""

import base64
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from string import punctuation
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx
import orjson
from standardwebhooks import Webhook

from shunter.deliveries.protocol import Delivery, Problem, Sender, SendFailed
from shunter.messages import Decision
from shunter.retry_after import retry_after_seconds
from shunter.settings import Settings
from shunter.tls import https_context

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
        if destination.url is None:
            yield ("deliver",), "'deliver: http' needs 'url', the address of the agent's endpoint"
        elif problem := _url_problem(destination.url):
            yield ("url",), problem
        if destination.secret_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", destination.secret_env):
            yield ("secret_env",), "'secret_env' takes the name of an environment variable, in capitals, not the secret"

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
        headers = _signed_headers(destination, decision.delivery_id, payload)
        try:
            with self._http.stream("POST", destination.url, content=payload, headers=headers) as response:
                if not response.is_success:
                    raise _failure(response)
                return _read_reply(response, give_up)
        except httpx.TimeoutException:
            raise SendFailed(f"no answer within {self._timeout:g} s; see SHUNTER_DELIVERY_TIMEOUT") from None
        except httpx.ConnectError as error:
            raise SendFailed(f"cannot connect to the endpoint: {error}") from None
        except httpx.HTTPError as error:
            raise SendFailed(f"the connection to the endpoint failed ({type(error).__name__})") from None


def _url_problem(text: str) -> str | None:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535 or re.search(r"\s", text):
        return "'url' must be an http or https address, such as https://agents.example.com/billing"
    if url.userinfo:
        return "'url' may not hold a user or password; the endpoint should verify the signature instead"
    return None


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


def _failure(response: httpx.Response) -> SendFailed:
    """Return the error for a response. It does not quote the body, which may echo the request."""
    status = response.status_code
    message = f"the endpoint answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if response.is_redirect:
        message += "; redirects are not followed, so put the final address in 'url'"
    retry_after = retry_after_seconds(response.headers.get("retry-after", ""))
    return SendFailed(message, retry=status != httpx.codes.GONE, retry_after=retry_after)


def _read_reply(response: httpx.Response, give_up: float) -> Mapping[str, Any] | None:
    """Return the body if it is a JSON object. The message was accepted, so a slow, broken or endless body is none."""
    body = bytearray()
    try:
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES or time.monotonic() > give_up:
                return None
        reply = orjson.loads(body)
    except (httpx.HTTPError, orjson.JSONDecodeError):
        return None
    return reply if isinstance(reply, dict) else None
