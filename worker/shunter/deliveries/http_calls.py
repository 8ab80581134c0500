"""What the deliveries to a `url` share: checking the destination, its credentials, and naming what went wrong."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import httpx

from shunter.deliveries.protocol import Problem, SendFailed
from shunter.messages import Decision
from shunter.retry_after import retry_after_seconds

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

# A reply that keeps coming may take this many times SHUNTER_DELIVERY_TIMEOUT: ten minutes by default.
STREAMING_TIMEOUTS = 20


def url_problems(destination: "Destination") -> Iterator[Problem]:
    """Yield the mistakes in a destination's `url` and `secret_env`."""
    if destination.url is None:
        yield ("deliver",), f"'deliver: {destination.deliver}' needs 'url', the address of the agent's endpoint"
    elif problem := _url_problem(destination.url):
        yield ("url",), problem
    if destination.secret_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", destination.secret_env):
        yield ("secret_env",), "'secret_env' takes the name of an environment variable, in capitals, not the secret"


def bearer_headers(destination: "Destination") -> dict[str, str]:
    """Return the header with the token in `secret_env`, if the destination has one. Raises SendFailed."""
    if destination.secret_env is None:
        return {}
    token = os.environ.get(destination.secret_env, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise SendFailed(f"{destination.secret_env} must be set on the worker, to a token in ASCII with no spaces")
    return {"authorization": f"Bearer {token}"}


def message_text(decision: Decision) -> str:
    """Return a request as one message, for an agent that gets no decision: its subject, and then its text."""
    return "\n\n".join(filter(None, [decision.subject, decision.text]))


def status_failure(response: httpx.Response) -> SendFailed:
    """Return the error for a response. It does not quote the body, which may echo the request."""
    status = response.status_code
    message = f"the endpoint answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if response.is_redirect:
        message += "; redirects are not followed, so put the final address in 'url'"
    retry_after = retry_after_seconds(response.headers.get("retry-after", ""))
    turned_away = status in (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE)
    return SendFailed(message, retry=status != httpx.codes.GONE, retry_after=retry_after, reached=not turned_away)


def too_slow(timeout: float) -> SendFailed:
    """Return the error for an agent whose reply does not end."""
    limit = STREAMING_TIMEOUTS * timeout
    return SendFailed(f"the agent did not finish within {limit:g} s; see SHUNTER_DELIVERY_TIMEOUT", retry=False)


@contextmanager
def named_http_errors(timeout: float) -> Iterator[None]:
    """Turn httpx's errors into SendFailed."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        raise status_failure(error.response) from None
    except httpx.TimeoutException:
        raise SendFailed(f"no answer within {timeout:g} s; see SHUNTER_DELIVERY_TIMEOUT") from None
    except httpx.ConnectError as error:
        raise SendFailed(f"cannot connect to the endpoint: {error}", reached=False) from None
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
        return "'url' may not hold a user or password; put the secret in the variable that 'secret_env' names"
    return None
