"""Publishes to a broker other than Shunter's Redis. On RabbitMQ, a message counts as sent once it is confirmed."""

import os
import re
import ssl
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode

from shunter.deliveries.protocol import Problem, SendFailed
from shunter.messages import Decision
from shunter.settings import Settings

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

AMQP_SCHEMES, REDIS_SCHEMES = ("amqp", "amqps"), ("redis", "rediss")
# AMQP's limit on the name of a queue or an exchange, and on a message's id.
MAX_SHORT_STRING = 255
# The AMQP priority of an urgent message. It counts only on a queue that was declared with `x-max-priority`.
_URGENT = 9
_CONNECT_SECONDS = 5


@dataclass(frozen=True, slots=True)
class BrokerMessage:
    """A message for a broker: its JSON body, its headers, and further AMQP properties such as `message_id`."""

    body: str
    headers: dict[str, Any]
    properties: dict[str, Any]


def broker_problems(destination: "Destination") -> Iterator[Problem]:
    """Yield the mistakes in a destination that names a broker."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", destination.broker or ""):
        yield ("broker",), "'broker' takes a name, such as rabbit, whose URL workers read from SHUNTER_BROKER_RABBIT"
    for key in ("queue", "exchange"):
        if len((getattr(destination, key) or "").encode()) > MAX_SHORT_STRING:
            yield (key,), f"a broker's {key} has a name of at most {MAX_SHORT_STRING} bytes"


class BrokerSender:
    """Sends the messages that `build` makes to the destination's broker, whose URL must have one of `schemes`."""

    def __init__(
        self,
        destination: "Destination",
        settings: Settings,
        schemes: tuple[str, ...],
        build: Callable[["Destination", Decision, str], BrokerMessage],
    ) -> None:
        from kombu import Connection

        self._name, self._build, self._timeout = destination.broker, build, settings.delivery_timeout
        variable = f"SHUNTER_BROKER_{str(destination.broker).upper().replace('-', '_')}"
        url = os.environ.get(variable, "").strip()
        scheme = url.partition("://")[0]
        self._is_amqp = scheme in AMQP_SCHEMES
        if self._is_amqp:
            options = {"confirm_publish": True, "read_timeout": self._timeout, "write_timeout": self._timeout}
        else:
            options = {"socket_timeout": self._timeout, "socket_connect_timeout": _CONNECT_SECONDS}
            options["global_keyprefix"] = destination.global_keyprefix or ""  # type: ignore[assignment]
        invalid = SendFailed(
            f"set {variable} on the worker to the broker's URL, such as {schemes[0]}://user:password@host/vhost"
        )
        if scheme not in schemes:
            raise invalid
        try:
            url, tls = _split_off_tls(url)
            self._template = Connection(url, ssl=tls, connect_timeout=_CONNECT_SECONDS, transport_options=options)
        except ValueError:  # Its message may quote the password.
            raise invalid from None
        # A connection serves one thread at a time.
        self._idle: deque[Any] = deque()

    def send(self, destination: "Destination", decision: Decision, payload: str) -> None:
        message = self._build(destination, decision, payload)
        if self._is_amqp and decision.priority == "high" and not decision.conversation:
            message.properties["priority"] = _URGENT
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._template.clone()
        reached = False
        try:
            connection.ensure_connection(max_retries=0, reraise_as_library_errors=False)
            reached = True
            self._publish_routed(connection.default_channel, destination, message)
        except Exception as error:  # kombu's transports raise errors with no common base.
            self._discard(connection)
            problem = f"the broker {self._name!r} failed: {type(error).__name__}: {error}"
            raise SendFailed(problem[:300], reached=reached) from None
        self._idle.append(connection)

    def _publish_routed(self, channel: Any, destination: "Destination", message: BrokerMessage) -> None:
        """Publish, and declare the queue if it turns out not to exist. An existing one keeps its own arguments."""
        if self._publish(channel, destination, message):
            return
        if not destination.exchange:
            channel.queue_declare(destination.queue, durable=True, auto_delete=False)
        if destination.exchange or not self._publish(channel, destination, message):
            raise LookupError(f"no queue is bound to the routing key {destination.queue!r}")

    def _publish(self, channel: Any, destination: "Destination", message: BrokerMessage) -> bool:
        """Return whether a queue got the message. RabbitMQ confirms one that none got too, after returning it."""
        from kombu import Producer

        returned: list[object] = []
        if self._is_amqp:
            channel.events["basic_return"] = {lambda error, *_: returned.append(error)}
        Producer(channel).publish(
            message.body.encode(),
            exchange=destination.exchange or "",
            routing_key=destination.queue,
            mandatory=True,
            delivery_mode="persistent",
            content_type="application/json",
            content_encoding="utf-8",
            headers=message.headers,
            timeout=self._timeout,
            **message.properties,
        )
        return not returned

    def _discard(self, connection: Any) -> None:
        """Drop a failed connection and the idle ones, which a restart of the broker would have broken too."""
        with suppress(IndexError):
            while True:
                with suppress(Exception):
                    connection.collect(socket_timeout=1)
                connection = self._idle.pop()


def _split_off_tls(url: str) -> tuple[str, dict[str, Any] | None]:
    """Return the URL without `ssl_ca_certs`, and kombu's TLS options for it.

    By default kombu checks no host name for amqps, and no certificate at all for rediss.
    """
    address, _, query = url.partition("?")
    parameters = dict(parse_qsl(query))
    authority = parameters.pop("ssl_ca_certs", None)
    if not any(name.startswith("ssl_") for name in parameters):  # Otherwise kombu takes them all from the URL.
        url = f"{address}?{urlencode(parameters)}".removesuffix("?")
    if url.startswith("amqps:"):
        # A `server_hostname` of None stands for the URL's host.
        return url, {"server_hostname": None, "ca_certs": authority}
    if url.startswith("rediss:"):
        return url, {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_ca_certs": authority}
    return url, None
