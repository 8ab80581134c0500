"""The parts of a bundle."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import orjson

from shunter.text import clean

_GATE, _NAMES = "gate.json", "fuzzy/names.json"


def upgrade_bundle(parts: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """Return the parts as today's code serves them. Only those of release 0.1, which has no encoder id, change."""
    if "encoder/id.txt" in parts or "encoder/spec.json" not in parts:
        return parts
    changed = {_GATE: _without_certificate(parts[_GATE]), _NAMES: _without_learned_texts(parts)}
    return ChainMap(changed, parts)  # type: ignore[arg-type]


def _without_certificate(stored: bytes) -> bytes:
    gate = orjson.loads(stored)
    if gate["status"] == "certified":
        gate["status"] = "estimated"
        gate["warning"] = "release 0.1 certified this bundle, so the gate is only estimated. Calibrate and publish it."
    return orjson.dumps(gate)


def _without_learned_texts(parts: Mapping[str, bytes]) -> bytes:
    """Replace the texts of learned rows with null. They are other people's requests, and must not be quoted."""
    catalog: Any = orjson.loads(parts["catalog.json"])
    learned = {clean(row["text"]) for row in catalog["learned"]}
    learned -= {clean(text) for scene in catalog["scenes"] for text in scene["examples"]}
    scenes, texts = orjson.loads(parts[_NAMES])
    return orjson.dumps([scenes, [None if text in learned else text for text in texts]])
