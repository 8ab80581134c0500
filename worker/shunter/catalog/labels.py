"""People spell one label in several ways: `Flight status`, `flight_status`, `FlightStatus.`"""

import re
from collections import Counter
from collections.abc import Iterable

from shunter.text import clean

OUT_OF_SCOPE = "none"

# Between digits a space is more than style: `1 12` is not `11 2`.
_SPACING = re.compile(r"(?<!\d)[ _]|[ _](?!\d)")


def label_key(label: str) -> str:
    return _SPACING.sub("", clean(label).casefold()).removesuffix(".")


def scene_names(labels: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The scene that each spelling stands for: a known one if any fits, or else the commonest spelling."""
    names = dict.fromkeys(known)
    spellings = [label for label, _ in Counter(labels).most_common()]
    chosen: dict[str, str] = {}
    for name in (*names, *spellings):
        chosen.setdefault(label_key(name), name)
    return {label: label if label in names else chosen[label_key(label)] for label in spellings}
