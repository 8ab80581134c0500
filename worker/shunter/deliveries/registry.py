"""Finds the delivery that a destination names, among the built-in ones and those of other packages."""

from functools import cache
from pkgutil import resolve_name

from shunter.deliveries.protocol import Delivery
from shunter.plugins import load_plugin, plugin_names

# Each is imported when a catalogue first names it, so that a producer loads no HTTP client.
_BUILT_IN = {
    "list": "shunter.deliveries.redis_list:ListDelivery",
    "stream": "shunter.deliveries.redis_stream:StreamDelivery",
    "celery": "shunter.deliveries.celery_task:CeleryDelivery",
    "http": "shunter.deliveries.webhook:WebhookDelivery",
    "a2a": "shunter.deliveries.a2a_message:A2aDelivery",
    "openai": "shunter.deliveries.openai_chat:OpenAiDelivery",
    "amqp": "shunter.deliveries.amqp_message:AmqpDelivery",
}


def delivery_names() -> list[str]:
    """Return every value that `deliver` may have."""
    return [*_BUILT_IN, *plugin_names("shunter.deliveries")]


def is_delivery(name: str) -> bool:
    """Return whether `deliver` may have this value. Only another package's takes a search of what is installed."""
    return name in _BUILT_IN or name in delivery_names()


@cache
def find_delivery(name: str) -> Delivery:
    """Return the delivery called `name`. Raises CatalogError if no installed package has it."""
    build = resolve_name(_BUILT_IN[name]) if name in _BUILT_IN else load_plugin("shunter.deliveries", name)
    delivery: Delivery = build()
    return delivery
