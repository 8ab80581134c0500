"""Finds the delivery that a destination names, among the built-in ones and those of other packages."""

from functools import cache

from shunter.deliveries.celery_task import CeleryDelivery
from shunter.deliveries.protocol import Delivery
from shunter.deliveries.redis_list import ListDelivery
from shunter.deliveries.redis_stream import StreamDelivery
from shunter.plugins import load_plugin, plugin_names

_BUILT_IN: dict[str, type[Delivery]] = {"list": ListDelivery, "stream": StreamDelivery, "celery": CeleryDelivery}


def delivery_names() -> list[str]:
    """Return every value that `deliver` may have."""
    return [*_BUILT_IN, *plugin_names("shunter.deliveries")]


@cache
def find_delivery(name: str) -> Delivery:
    """Return the delivery called `name`. Raises CatalogError if no installed package has it."""
    delivery: Delivery = (_BUILT_IN.get(name) or load_plugin("shunter.deliveries", name))()
    return delivery
