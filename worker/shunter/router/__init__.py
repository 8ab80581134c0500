"""From requests to decisions, with no Redis and no Celery."""

from shunter.router.cascade import CATALOG, GATE, Router, SlowWork

__all__ = ["CATALOG", "GATE", "Router", "SlowWork"]
