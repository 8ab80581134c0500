"""Finding the clauses of a message that decline an action, by their wording alone."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from shunter.layers.split.phrases import COMMANDS
from shunter.text import fold

_LANGUAGES = yaml.safe_load(Path(__file__).with_name("phrases.yaml").read_bytes()).values()
_CUES, _STOPS = (frozenset(" ".join(language[key] for language in _LANGUAGES).split()) for key in ("cues", "stops"))
_BREAK_WORDS, _RETRACTIONS, _REGRETS = (
    "|".join(language[key] for language in _LANGUAGES if key in language).replace("\n", "")
    for key in ("breaks", "retracts", "regrets")
)
_BREAK = re.compile(
    # After punctuation, at a line break, a dash, a bracket or a list's number, and before a word such as "but".
    r"(?<=[.!?؟;؛…,،:)])\s+|(?<=[!?;,])(?=[^\W\d])|\n\s*|\s[-–—]+\s+|\s(?=\(|\d\) )"
    rf"|(?<=\w)(?<!n't)(?<!do not) (?=(?:{_BREAK_WORDS}) )",
    re.IGNORECASE,
)
# "Do not, under any circumstances, cancel it" is one clause.
_ASIDE = re.compile(r"(?<=not|n't), (?:\w+ ){0,3}\w+,(?= )", re.IGNORECASE)
_RETRACTION, _REGRET = re.compile(_RETRACTIONS), re.compile(_REGRETS)
# "Wait, no." and "On second thought, leave it" are each several clauses.
_MAX_RETRACTION_CLAUSES = 3
# The patterns only need to know one spelling of "don't". Folding turns the accent in "don´t" into a space.
_DO_NOT = re.compile(r"\bdo(?: ?not| n't|n[ `‘]t)\b")
_MARKUP = re.compile(r"[*_\"“”«»()]|^[-•>'‘]+|'$")
# No retraction or regret has more characters, and the limit keeps their patterns fast on a pasted file.
_MAX_RETRACTION_CHARACTERS = 300
_REFUSALS = [
    (re.compile(rule["match"].replace("\n", "")), rule.get("becomes", ""), rule.get("forbids", False))
    for language in _LANGUAGES
    for rule in language["refuses"]
]
# A verb and its object. In "order 55 don't ship it", the first words are no command.
_COMMAND_WORDS = 3
_WORD = re.compile(r"[\w']+")
_PUNCTUATION = " .!?؟;؛…,،:"


@dataclass(frozen=True, slots=True)
class Clause:
    """A clause of a message. If it is declined, `action` is the same clause worded as a plain request.

    `forbids` is true for an order not to do it, as against a remark that the writer does not need it.
    `retracted` is true for a plain request that a later clause takes back. Its `action` is then its own text.
    `command` is the start of the clause, if the negation may be only part of what that command is about, as in
    "play the song don't stop me now".
    """

    text: str
    action: str | None = None
    forbids: bool = False
    retracted: bool = False
    command: str | None = None


def may_refuse(text: str) -> bool:
    """Return whether the text has a word that a refusal needs. Most requests stop here."""
    return not _CUES.isdisjoint(_WORD.findall(fold(text)))


def find_clauses(text: str) -> list[Clause]:
    """Return the clauses in order, without those that only retract, such as "never mind"."""
    clauses: list[Clause] = []
    recent: list[str] = []
    for piece in filter(None, _BREAK.split(_ASIDE.sub("", text))):
        words = _plain_words(piece)
        clauses.append(_read_clause(piece, words))
        recent = [*recent, words][-_MAX_RETRACTION_CLAUSES:]
        # "No, don't" has nothing before it to take back: it is an answer.
        if 0 < (length := _retraction_length(recent)) < len(clauses):
            clauses = [
                one if one.action else replace(one, action=one.text, forbids=True, retracted=True)
                for one in clauses[:-length]
            ]
            recent = []
    return clauses


def is_negative_of(example: str, action: str) -> bool:
    """Return whether the example's clause that is most like the action has a word such as "not" that the action lacks.

    "I'm not happy, close my account" is no negative of "close my account".
    """
    asked = set(_WORD.findall(fold(action)))
    clauses = [set(_WORD.findall(fold(piece))) for piece in _BREAK.split(example)]
    return not _STOPS.isdisjoint(max(clauses, key=lambda words: len("".join(words & asked))) - asked)


def _plain_words(clause: str) -> str:
    """Return a clause as the patterns read it: folded, and without quotation marks, emphasis or a list's bullet."""
    words = _MARKUP.sub("", fold(clause).strip(_PUNCTUATION)).strip(_PUNCTUATION)
    return _DO_NOT.sub("don't", words)


def _retraction_length(clauses: list[str]) -> int:
    """Return how many of the last clauses take back what came before them, or 0."""
    for length in range(len(clauses), 0, -1):
        words = " ".join(clauses[-length:])
        if len(words) > _MAX_RETRACTION_CHARACTERS:
            continue
        if _RETRACTION.fullmatch(words):
            return length
        if length > 1 and _REGRET.fullmatch(words):
            return 1
    return 0


def _read_clause(text: str, words: str) -> Clause:
    for pattern, replacement, forbids in _REFUSALS:
        if found := pattern.search(words):
            before, after = words[: found.start()], words[found.end() :]
            action = " ".join(f"{before}{found.expand(replacement)}{after}".split())
            return Clause(text, action, forbids, command=_enclosing_command(before.split(), after.split()))
    return Clause(text)


def _enclosing_command(before: list[str], after: list[str]) -> str | None:
    """Return the words before a negation if they are a command, and those after it do not refer back to it."""
    if len(before) < _COMMAND_WORDS or not COMMANDS.starts(before[1:] if before[0] == "please" else before):
        return None
    repeats_it = after[:1] == ["do"] or not COMMANDS.words.intersection(before).isdisjoint(after)
    return " ".join(before) if len(after) >= 2 and not repeats_it else None
