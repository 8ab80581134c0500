"""Matching different spellings of one label, such as `Flight status`, `flight_status` and `FlightStatus.`"""

import re
from collections import Counter
from collections.abc import Iterable

from shunter.text import clean

OUT_OF_SCOPE = "none"

# Spaces and underscores, except between digits, where they matter: `1 12` is not `11 2`.
_SPACING = re.compile(r"(?<!\d)[ _]|[ _](?!\d)")


def label_key(label: str) -> str:
    """Return a key that is equal for labels that differ only in case, spacing or a final full stop."""
    return _SPACING.sub("", clean(label).casefold()).removesuffix(".")


def scene_names(labels: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each label to the `known` scene that it spells or, if there is none, to its commonest spelling."""
    names = dict.fromkeys(known)
    spellings = [label for label, _ in Counter(labels).most_common()]
    chosen: dict[str, str] = {}
    for name in (*names, *spellings):
        chosen.setdefault(label_key(name), name)
    return {label: label if label in names else chosen[label_key(label)] for label in spellings}
