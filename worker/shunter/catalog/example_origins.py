"""origins.jsonl, which records the requests that examples and rejects came from. It holds only hashes."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Literal

from shunter.catalog.files import read_text
from shunter.catalog.model import Row
from shunter.messages import from_json, to_json
from shunter.origin import Origin, joined
from shunter.text import fold

ORIGINS = "origins.jsonl"


@dataclass(frozen=True, slots=True, kw_only=True)
class _Line:
    v: Literal[1] = 1
    example: str
    origin: Origin


def example_hash(text: str) -> str:
    return blake2b(fold(text).encode(errors="replace"), digest_size=12).hexdigest()


def read_origins(folder: Path) -> dict[str, Origin]:
    """Return the origin of each example that has one, by `example_hash`. Raise `InvalidMessage` for a damaged line."""
    path = folder / ORIGINS
    origins: dict[str, Origin] = {}
    for number, text in enumerate(read_text(path).splitlines() if path.exists() else (), 1):
        if text.strip():
            line = from_json(_Line, text, f"{path}:{number}")
            origins[line.example] = joined(origins.get(line.example, ()), line.origin)
    return origins


def origins_file(folder: Path, examples: Iterable[Row]) -> dict[Path, str]:
    """Return the file's path and its text with these examples added, or nothing if none has an origin."""
    added = [(example_hash(row.full_text), origin) for row in examples if (origin := row.whole_origin)]
    if not added:
        return {}
    lines = (_Line(example=example, origin=origin) for example, origin in [*read_origins(folder).items(), *added])
    return {folder / ORIGINS: "".join(to_json(line).decode() + "\n" for line in lines)}
