"""The shipped examples of each kind of sentence.

examples/KIND.txt starts with two comments: what the kind is, which an LLM is told, and where the examples come from.
Each further line is an example. Names and objects are masked in them, as they are in the texts to classify.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

MASK = "foo"


def description_of(kind: str) -> str:
    return _lines(kind)[0].removeprefix("# ")


def examples_of(kinds: Sequence[str], added: Mapping[Any, Sequence[str]]) -> list[tuple[str, str]]:
    """Return the text and the kind of each shipped example of `kinds`, and of each that a catalogue has `added`."""
    return [(text, kind) for kind in kinds for text in (*_lines(kind)[2:], *added.get(kind, ()))]


@cache
def _lines(kind: str) -> list[str]:
    return (resources.files(__package__) / "examples" / f"{kind}.txt").read_text(encoding="utf-8").splitlines()
