"""Setting rows aside at import, so that there is something to test on that the catalogue has never seen."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256

from shunter.catalog.model import Row
from shunter.text import fold

HOLDOUT = "holdout.jsonl"


def hold_out(rows: Sequence[Row], fraction: float, examples: Sequence[Row], held: Sequence[Row]) -> list[Row]:
    """The rows `held` so far, and enough more to make `fraction` of each scene, which keeps at least one example.

    Texts are drawn by their hash, so the same file gives the same draw in any order. A text that is already an
    example, or that has two labels, would be no fair test and is never drawn.
    """
    latest = {fold(row.text): row for row in rows}
    unfit = {fold(row.text) for row in examples}
    unfit |= {text for row in rows if latest[text := fold(row.text)].scene != row.scene}
    chosen = {text: latest.get(text, row) for row in held if (text := fold(row.text)) not in unfit}
    scenes = defaultdict(list)
    for text, row in latest.items():
        scenes[row.scene].append(text)
    for texts in scenes.values():
        wanted = min(round(len(texts) * fraction), len(texts) - 1) - sum(text in chosen for text in texts)
        free = sorted((text for text in texts if text not in unfit and text not in chosen), key=_lot)
        chosen.update((text, latest[text]) for text in free[: max(wanted, 0)])
    return list(chosen.values())


def _lot(text: str) -> bytes:
    return sha256(text.encode()).digest()
