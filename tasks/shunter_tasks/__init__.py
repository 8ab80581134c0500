"""The Celery app. Run it with `shunter worker` or `celery -A shunter_tasks worker`."""

from shunter_tasks.application import app
from shunter_tasks.tasks import route

__all__ = ["app", "route"]
