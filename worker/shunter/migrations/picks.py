"""The picks of 0.2: a JSON file of the requests that `review --pick` chose, and of a sample of the others."""

import json
from pathlib import Path
from typing import Any

from shunter.errors import ShunterError
from shunter.labels.provenance import OFFERED, UNPICKED

SUFFIX = ".pool.json"


def upgrade(path: Path) -> list[dict[str, Any]]:
    """Return the fields of a label for each request in the file."""
    try:
        saved = json.loads(path.read_bytes())
        return [
            row | {"id": f"{source}-{number}", "source": source, "expires": saved["expires"]}
            for source, rows in ((OFFERED, saved["picked"]), (UNPICKED, saved["others"]))
            for number, row in enumerate(rows)
        ]
    except (ValueError, KeyError, TypeError):
        raise ShunterError(f"{path} is damaged; delete it, and pick again") from None
