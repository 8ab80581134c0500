"""`deliver: amqp`: the decision's JSON as a persistent message on an AMQP broker such as RabbitMQ."""

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shunter.deliveries.broker import AMQP_SCHEMES, MAX_SHORT_STRING, BrokerMessage, BrokerSender, broker_problems
from shunter.deliveries.protocol import Delivery, Problem, Sender
from shunter.messages import Decision
from shunter.settings import Settings
from shunter.tracing import trace_headers

if TYPE_CHECKING:
    from shunter.catalog.section import Destination


class AmqpDelivery(Delivery):
    keys = ("broker", "exchange")

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        if destination.broker is None:
            yield ("deliver",), "'deliver: amqp' needs 'broker', a name for the broker, such as rabbit"
        else:
            yield from broker_problems(destination)

    def endpoint(self, destination: "Destination") -> str:
        return destination.broker or ""

    def connect(self, destination: "Destination", settings: Settings) -> Sender:
        return BrokerSender(destination, settings, AMQP_SCHEMES, _message)


def _message(destination: "Destination", decision: Decision, payload: str) -> BrokerMessage:
    message_id = decision.delivery_id
    if len(message_id.encode()) > MAX_SHORT_STRING:
        message_id = hashlib.sha256(message_id.encode()).hexdigest()
    headers = {"delivery_id": decision.delivery_id, **trace_headers(decision.traceparent)}
    return BrokerMessage(payload, headers, {"message_id": message_id})
