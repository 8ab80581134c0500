"""A worker's heartbeat."""

from typing import Any


def upgrade_heartbeat(stored: dict[str, Any]) -> dict[str, Any]:
    """Add the generation of a worker that reports none: 2 for release 0.2, which lists `catalogs`, and 1 for 0.1."""
    return {"generation": 2 if "catalogs" in stored else 1, "oldest_peer": 1, **stored}
