"""The review queue of 0.1 and 0.2: a JSON file of the requests that `shunter review` had moved out of Redis."""

import json
from pathlib import Path
from typing import Any

from shunter.errors import ShunterError

SUFFIX = ".json"


def upgrade(path: Path) -> list[dict[str, Any]]:
    """Return the fields of a label for each request in the file."""
    try:
        return list(json.loads(path.read_bytes())["notes"])
    except (ValueError, KeyError, TypeError):
        raise ShunterError(f"{path} is damaged; delete it to drop the traffic that waited in it") from None
