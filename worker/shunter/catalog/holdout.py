"""`import --holdout`: keeping some imported rows out of the catalogue, as a test set."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256

from shunter.catalog.model import Row
from shunter.text import fold

HOLDOUT = "holdout.jsonl"


def hold_out(rows: Sequence[Row], fraction: float, examples: Sequence[Row], held: Sequence[Row]) -> list[Row]:
    """Return the rows already `held` out, plus enough of `rows` to make `fraction` of each scene.

    Every scene keeps at least one example. Texts are chosen by their hash, so the order of the file does not matter. A
    text that is already among `examples`, or that has two labels, would be an unfair test and is never chosen.
    """
    latest = {fold(row.full_text): row for row in rows}
    ineligible = {fold(row.full_text) for row in examples}
    ineligible |= {text for row in rows if latest[text := fold(row.full_text)].scene != row.scene}
    chosen = {text: latest.get(text, row) for row in held if (text := fold(row.full_text)) not in ineligible}
    scenes = defaultdict(list)
    for text, row in latest.items():
        scenes[row.scene].append(text)
    for texts in scenes.values():
        wanted = min(round(len(texts) * fraction), len(texts) - 1) - sum(text in chosen for text in texts)
        candidates = sorted((text for text in texts if text not in ineligible and text not in chosen), key=_hash)
        chosen.update((text, latest[text]) for text in candidates[: max(wanted, 0)])
    return list(chosen.values())


def _hash(text: str) -> bytes:
    return sha256(text.encode()).digest()
