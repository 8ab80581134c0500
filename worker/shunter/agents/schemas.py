"""JSON Schemas of the messages, for agents in other languages: `python -m shunter.agents.schemas FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

from shunter.messages import Decision, Request, Result, adapter

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, dict[str, Any]]:
    """Return the JSON Schema of each message, by file name."""
    found = {kind.__name__.lower(): adapter(kind).json_schema() for kind in (Request, Decision, Result)}
    # On the stream a request without an `id` takes the entry's.
    found["request"]["required"].remove("id")
    return {f"{name}.schema.json": {"$schema": DIALECT, **schema} for name, schema in found.items()}


def write_schemas(folder: Path) -> None:
    """Write the schemas into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in schemas().items():
        (folder / name).write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1] if len(sys.argv) > 1 else "schemas"))
