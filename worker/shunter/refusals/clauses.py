"""Finding the clauses of a message that decline an action, by their wording alone."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from shunter.text import fold

_LANGUAGES = yaml.safe_load(Path(__file__).with_name("phrases.yaml").read_bytes()).values()
_CUES, _STOPS = (frozenset(" ".join(language[key] for language in _LANGUAGES).split()) for key in ("cues", "stops"))
_BREAK_WORDS, _RETRACTIONS = (
    "|".join(language[key] for language in _LANGUAGES).replace("\n", "") for key in ("breaks", "retracts")
)
_BREAK = re.compile(rf"(?<=[.!?؟;؛…,،:])\s+|\n\s*|\s[-–—]+\s+|(?<=\w) (?=(?:{_BREAK_WORDS}) )", re.IGNORECASE)
_RETRACTION = re.compile(_RETRACTIONS)
_REFUSALS = [
    (re.compile(rule["match"].replace("\n", "")), rule.get("becomes", ""), rule.get("forbids", False))
    for language in _LANGUAGES
    for rule in language["refuses"]
]
_WORD = re.compile(r"[\w']+")
_PUNCTUATION = " .!?؟;؛…,،:"


@dataclass(frozen=True, slots=True)
class Clause:
    """A clause of a message. If it is declined, `action` is the same clause worded as a plain request.

    `forbids` is true for an order not to do it, as against a remark that the writer does not need it.
    `retracted` is true for a plain request that a later clause takes back. Its `action` is then its own text.
    """

    text: str
    action: str | None = None
    forbids: bool = False
    retracted: bool = False


def may_refuse(text: str) -> bool:
    """Return whether the text has a word that a refusal needs. Most requests stop here."""
    return not _CUES.isdisjoint(_WORD.findall(fold(text)))


def find_clauses(text: str) -> list[Clause]:
    """Return the clauses in order, without those that only retract, such as "never mind"."""
    clauses: list[Clause] = []
    for piece in filter(None, _BREAK.split(text)):
        words = fold(piece).strip(_PUNCTUATION)
        if clauses and _RETRACTION.fullmatch(words):
            clauses = [
                one if one.action else replace(one, action=one.text, forbids=True, retracted=True) for one in clauses
            ]
        else:
            clauses.append(_read_clause(piece, words))
    return clauses


def is_negative_of(example: str, action: str) -> bool:
    """Return whether the example has a word such as "not" or "stop" that the action lacks."""
    return not _STOPS.isdisjoint({*_WORD.findall(fold(example))} - {*_WORD.findall(fold(action))})


def _read_clause(text: str, words: str) -> Clause:
    for pattern, replacement, forbids in _REFUSALS:
        action, found = pattern.subn(replacement, words, count=1)
        if found:
            return Clause(text, " ".join(action.split()), forbids)
    return Clause(text)
