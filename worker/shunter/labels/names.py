"""Catching typed labels that were not meant as the name of a new scene."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher

from shunter.catalog.labels import OUT_OF_SCOPE, label_key
from shunter.errors import CatalogError
from shunter.text import fold, printable, quoted

# One wrong, missing or swapped letter in a name of four letters leaves this much similarity, and more in longer names.
_TYPO_SIMILARITY = 0.75
# Each such slip leaves up to two letters of the two names unmatched. This allows for two slips.
_TYPO_LETTERS = 4
_MISTAKES_SHOWN = 10
_WORD = re.compile(r"[^\W_]+")
_NON_ANSWER = re.compile(
    r"(i |im |i m )?(am )?(not sure|unsure|not certain|uncertain|unclear|no idea|no clue|(do not|don ?t|can ?t|cannot) "
    r"(know|tell|say|decide))\b.*|maybe\b.*|probably\b.*|unknown|ambiguous|dunno|idk|n ?a|nan|null|nil|nothing|"
    r"tb[acd]|to ?do|skip(ped)?|later|ignore|pass|same( as above)?|ditto|see (above|notes?)|x+|ref|value|"
    r"not \w+ sure|hm+|dk|blank|undecided|both|either|neither|needs? (review|checking)|check with \w+|"
    # An answer to "is the suggestion right?", a cell that a spreadsheet made a date of, and "I don't know" elsewhere.
    r"yes|no|ok|true|false|correct|wrong|\d{4} \d\d \d\d( 00)*|nao sei|weiss nicht|je ne sais pas|نمید[او]نم"
)
_MEANS_NONE = re.compile(
    r"none of (the above|these|them)|no (scene|match)|not (applicable|ours|relevant)|out of scope|oos|reject(ed)?"
)


def check_labels(labels: Iterable[str | None], scenes: Collection[str], new_scenes: Collection[str] = ()) -> None:
    """Raise `CatalogError`, naming each label that looks like a typo or a non-answer.

    Any other label that is not among `scenes` passes as a new scene, as does one that `new_scenes` lists.
    """
    known = list(scenes)
    accepted = set(map(label_key, [*scenes, *new_scenes]))
    mistakes = []
    # Commonest first, so that a rare misspelling of a new scene is caught too.
    for label, _ in Counter(label for label in labels if label is not None).most_common():
        if label_key(label) not in accepted and (mistake := likely_mistake(label, known)):
            mistakes.append(f"  {mistake}")
        elif label not in known:
            known.append(label)
            accepted.add(label_key(label))
    if mistakes:
        more = [f"  and {len(mistakes) - _MISTAKES_SHOWN} more"] * (len(mistakes) > _MISTAKES_SHOWN)
        advice = "Correct them, or leave a cell blank if you cannot tell. `review --new-scene NAME` makes such a scene."
        raise CatalogError("\n".join(["nothing was changed, because:", *mistakes[:_MISTAKES_SHOWN], *more, advice]))


def likely_mistake(label: str, scenes: Collection[str]) -> str | None:
    """Return why a label that is not among `scenes` is probably a mistake, or None if it reads as a new name."""
    words = _words(label)
    if _MEANS_NONE.fullmatch(" ".join(words)):
        return f"{quoted(label)} is not a scene; write `{OUT_OF_SCOPE}` for a request that no scene owns"
    if (len("".join(words)) < 2 and label.isascii()) or not words or _NON_ANSWER.fullmatch(" ".join(words)):
        return f"{quoted(label)} is not an answer"
    listed = {label_key(part) for part in re.split(r"[,;/|+&]|\b(?:or|and)\b", label)}
    if len(listed & set(map(label_key, scenes))) > 1:
        return f"{quoted(label)} names several scenes; choose one"
    doubtful = label.rstrip(" )").endswith(("?", "؟", "？"))
    if close := [scene for scene in (*scenes, OUT_OF_SCOPE) if _resembles(label, scene)]:
        return f"{quoted(label)} is not a scene; did you mean {printable(nearest_scene(label, close))!r}?"
    return f"{quoted(label)} is not an answer" if doubtful else None


def nearest_scene(label: str, scenes: Iterable[str]) -> str:
    """Return the scene whose name is spelt most like the label."""
    return max(scenes, key=lambda scene: SequenceMatcher(None, label_key(label), label_key(scene)).ratio())


def _resembles(label: str, scene: str) -> bool:
    """Return whether the label is the scene's name misspelt, cut short, reordered or followed by a remark.

    `tier2` is not `tier1`.
    """
    typed, name = "".join(_words(label)), "".join(_words(scene))
    if re.findall(r"\d+", typed) != re.findall(r"\d+", name) and re.sub(r"\d", "", typed) == re.sub(r"\d", "", name):
        return not re.search(r"\d", typed)
    if sorted(typed) == sorted(name) or (len(typed) >= 4 and name.startswith(typed)):
        return True
    # "flight_status (I think)"
    if "".join(_words(re.sub(r"\(.*\)", "", label))) == name:
        return True
    similarity = SequenceMatcher(None, typed, name).ratio()
    return similarity >= _TYPO_SIMILARITY and round((1 - similarity) * len(typed + name)) <= _TYPO_LETTERS


def _words(label: str) -> list[str]:
    return _WORD.findall(fold(label))
