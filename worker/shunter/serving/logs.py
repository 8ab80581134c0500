"""Logs as JSON lines on stderr. Each has a stable `action`. None holds a request's text or a key."""

import logging
from datetime import UTC, datetime
from typing import Any

import orjson

_logger = logging.getLogger("shunter")


def log(level: int, action: str, *, exc_info: bool = False, **fields: Any) -> None:
    _logger.log(level, action, exc_info=exc_info, extra={"fields": fields})


def configure_logs(level: str) -> None:
    """Send JSON logs to stderr. Libraries log only warnings, since Celery would log results and httpx URLs."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname.lower()}
        if hasattr(record, "fields"):
            line |= {"action": record.msg, **record.fields}
        else:
            # After its first line, a message from Celery may quote a whole task.
            line |= {"action": "library", "logger": record.name, "message": record.getMessage().partition("\n")[0]}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(line, default=str).decode()
