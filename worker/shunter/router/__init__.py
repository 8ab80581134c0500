"""The router: the order of the layers, and the decision made from their findings. It needs no Redis or Celery."""

from shunter.router.cascade import CATALOG, GATE, Router

__all__ = ["CATALOG", "GATE", "Router"]
