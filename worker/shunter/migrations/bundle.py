"""The parts of a bundle."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import orjson

from shunter.text import clean

_GATE, _NAMES = "gate.json", "fuzzy/names.json"


def upgrade_bundle(parts: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """Return the parts as today's code serves them. Those of releases 0.1 and 0.2 have `llm` in their gate."""
    gate = orjson.loads(parts[_GATE])
    if "llm" not in gate:
        return parts
    if gate["status"] == "certified":
        gate["status"] = "estimated"
        gate["warning"] = "an earlier release certified this bundle, so it is only estimated; calibrate and publish"
    changed = {_GATE: orjson.dumps(gate), _NAMES: _without_learned_texts(parts)}
    return ChainMap(changed, parts)  # type: ignore[arg-type]


def _without_learned_texts(parts: Mapping[str, bytes]) -> bytes:
    """Replace the texts of learned rows with null. Release 0.1 stored them, but they must not be quoted."""
    catalog: Any = orjson.loads(parts["catalog.json"])
    learned = {clean(row["text"]) for row in catalog["learned"]}
    learned -= {clean(text) for scene in catalog["scenes"] for text in scene["examples"]}
    scenes, texts = orjson.loads(parts[_NAMES])
    return orjson.dumps([scenes, [None if text in learned else text for text in texts]])
