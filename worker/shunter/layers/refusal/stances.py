"""Cutting a message into clauses, and reading each clause's stance towards a scene's action."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from shunter.bundle.parts import Parts
from shunter.catalog.model import Catalog
from shunter.encoders.protocol import Encoder
from shunter.kinds.classifier import STANCES, Classifier, Probabilities, share_of
from shunter.kinds.examples import MASK
from shunter.kinds.features import WORD, words_of
from shunter.kinds.screen import DECLINING, SCREEN, Screen, fit_screen
from shunter.text import clean

_BREAK = re.compile(
    # After punctuation, at a line break, a dash, a bracket or a list's number, and before a word that joins clauses.
    r"(?<=[.!?؟;؛…,،:)])\s+|(?<=[!?;,…。，！？；、])(?=[^\W\d])|\n\s*|\s[-–—]+\s+|—|\s(?=\(|\d\) )"
    r"|(?<=\w)(?<!n't)(?<!not)(?<!\bI) "
    r"(?=(?:but|just|because|so|actually|mas|porque|pero|aber|sondern|اما|ولی) \S+ )"
    # Before "and" with a verb and its object, as in "stop waiting and send a reminder".
    r"| (?=and \w+ (?:an?|the|my|our|me|us|it|him|her|them)\b)",
    re.IGNORECASE,
)
# "Do not, under any circumstances, cancel it" is one clause.
_ASIDE = re.compile(r"(?<=not|n't), (?:\w+ ){0,3}\w+,(?= )", re.IGNORECASE)
_MASKS = re.compile(rf"{MASK}(?: ?{MASK})+")
# A scene is for a stance, as one that cancels orders is for refusals, if this share of its examples has it.
_USUAL_STANCE = 0.15
# A word of ending is the scene's own if this share of its examples has it.
_USUAL_WORD = 0.1
# The n-grams decide without the encoder from this probability on. Chosen on development wordings.
_CLEAR = 0.7
# The probability above which an example has a stance.
_SURE = 0.6
# The stances of a scene's examples that can make a clause of each stance a request for that scene.
_ENDING = ("refusal", "removal", "retraction")
_ALIKE = {"refusal": _ENDING, "removal": _ENDING, "keep": ("keep",), "retraction": ("retraction",)}
# At most about this many of a scene's examples are screened for that.
_EXAMPLES_READ = 30
# Words that start with the same letters, this many, are taken as forms of one word.
_STEM = 5
# Catalogues and folds mostly have the same screen.
_shared_screen = lru_cache(maxsize=1)(Screen)


def split_clauses(text: str) -> list[str]:
    """Return the clauses in order. A lone word, such as "wait," or "actually,", stays with the clause after it."""
    clauses: list[str] = []
    for piece in filter(None, _BREAK.split(_ASIDE.sub("", text))):
        if clauses and clauses[-1].isascii() and clauses[-1].rstrip(",.").isalpha():
            clauses[-1] += f" {piece}"
        else:
            clauses.append(piece)
    return clauses


@dataclass(frozen=True, slots=True)
class _Wording:
    """How a scene's requests are worded.

    Attributes:
        stems: The starts of all its words.
        ending: The words of ending that ask for it, as "cancel" asks for a scene that cancels orders.
        titles: Its name and its keywords, if they seem to decline.
        suspects: The clauses of its examples that seem to decline.
        examples: The number of examples that those were looked for in.
    """

    stems: frozenset[str]
    ending: frozenset[str]
    titles: tuple[str, ...]
    suspects: tuple[str, ...]
    examples: int

    @property
    def least_usual(self) -> float:
        """The number of examples from which a stance is usual in the scene."""
        return max(_USUAL_STANCE * self.examples, 1)

    @property
    def usual_suspects(self) -> tuple[str, ...]:
        """The `suspects`, or none if there are fewer than `least_usual`."""
        return self.suspects if len(self.suspects) >= self.least_usual else ()


class Stances:
    """Reads stances with the scenes' own words masked, so that "scrap the payment reminder" is "scrap the foo"."""

    def __init__(self, parts: Parts, catalog: Catalog, encoder: Encoder) -> None:
        self._classifier = Classifier(STANCES, parts, catalog.config, encoder, clear=_CLEAR)
        self._screen = _shared_screen(parts.get(SCREEN) or fit_screen(catalog.config.kinds))
        self._scenes = catalog.by_name
        self._wording = cache(self._wording_of)

    def warm_up(self) -> None:
        """Read how every scene's requests are worded, which would otherwise hold up each scene's first refusal."""
        wordings = {name: self._wording(name) for name in self._scenes}
        self.read_ahead((text, [name]) for name, own in wordings.items() for text in own.titles + own.usual_suspects)

    def has_cue(self, text: str) -> bool:
        """Return whether a text has a word that can decline something. Most have none."""
        return not self._screen.cues.isdisjoint(words_of(text))

    def suspects(self, text: str, scenes: Sequence[str]) -> list[str]:
        """Return the clauses that are worth reading with the encoder, in a message for `scenes`."""
        usual = frozenset().union(*(self._wording(scene).ending for scene in scenes))
        is_object = partial(self._is_object, scenes=scenes)
        return [clause for clause in split_clauses(text) if self._screen.passes(clause, usual, is_object)]

    def read(self, clause: str, scenes: Sequence[str], hidden: str | None = None) -> Probabilities:
        """Return the probability of each stance for a clause about one of `scenes`. The word `hidden` is masked too."""
        return self._classifier.probabilities(self._masked(clause, scenes, hidden))

    def read_ahead(self, clauses: Iterable[tuple[str, Sequence[str]]]) -> None:
        """Classify clauses, each with its scenes, in one batch, so that `read` finds them cached."""
        self._classifier.classify([self._masked(clause, scenes) for clause, scenes in clauses])

    def asks_for(self, clause: str, stance: str, scene: str) -> bool:
        """Return whether a clause that seems to decline is the scene's kind of request, by the scene's examples.

        "No more mail" asks to unsubscribe, and "scrap my order" to cancel. "Let's not cancel my order" does not.
        """
        wording = self._wording(scene)
        # "Hold off on deleting it" has the scene's "delete" in another form.
        stems = {word[:_STEM] for word in wording.ending}
        own = [word for word in words_of(clause) if word[:_STEM] in stems]
        if own and stance in ("refusal", "removal"):
            # If it declines even without the scene's own word, it negates that word.
            return share_of(DECLINING, self.read(clause, [scene], hidden=own[-1])) <= _SURE

        if stance == "keep" and self.is_negated(clause) and not self._ends_things(wording, clause):
            # "Don't stop chasing them" asks for more of what the scene does.
            return True

        def is_alike(text: str) -> bool:
            return share_of(_ALIKE[stance], self.read(text, [scene])) > _SURE

        if any(map(is_alike, wording.titles)):
            return True
        return sum(map(is_alike, wording.usual_suspects)) >= wording.least_usual

    def is_negated(self, clause: str) -> bool:
        return not self._screen.negations.isdisjoint(words_of(clause))

    def affirmed(self, clause: str) -> str:
        """Return the clause without its negations."""
        return clean(WORD.sub(lambda word: "" if _folded(word) in self._screen.negations else word[0], clean(clause)))

    def _masked(self, clause: str, scenes: Sequence[str], hidden: str | None = None) -> str:
        def mask(found: re.Match[str]) -> str:
            word = _folded(found)
            return MASK if word == hidden or self._is_object(word, scenes) else found[0]

        masked = WORD.sub(mask, self._telling_part(clean(clause)))
        return _MASKS.sub(MASK, masked).rstrip(" ,.!;:")

    def _is_object(self, word: str, scenes: Sequence[str]) -> bool:
        """Return whether a word names the action of one of the scenes, or its object."""
        return word not in self._screen.grammar and any(word[:_STEM] in self._wording(scene).stems for scene in scenes)

    def _ends_things(self, wording: _Wording, clause: str) -> bool:
        """Return whether a scene may do what a clause such as "don't close it" forbids."""
        forbidden = self._screen.words_of_ending(self.affirmed(clause))
        return bool(wording.ending) or not forbidden or any(word[:_STEM] in wording.stems for word in forbidden)

    def _telling_part(self, clause: str) -> str:
        """Return the clause with a mask for its end, as "don't send them another foo" has."""
        words = list(WORD.finditer(clause))
        length = self._screen.telling_length(list(map(_folded, words)))
        return clause[: words[length].start()] + MASK if length < len(words) else clause

    def _wording_of(self, name: str) -> _Wording:
        if name not in self._scenes:
            return _Wording(frozenset(), frozenset(), (), (), 0)
        scene = self._scenes[name]
        titles = [name.replace("_", " "), *scene.keywords]
        stems = frozenset(word[:_STEM] for text in (*titles, *scene.examples) for word in words_of(text))
        sample = scene.examples[:: len(scene.examples) // _EXAMPLES_READ + 1]
        suspects = tuple(filter(None, map(self._request_to_end, sample)))
        counts = Counter(word for clause in suspects for word in self._screen.words_of_ending(clause))
        ending = {word for word, count in counts.items() if count >= _USUAL_WORD * len(sample)}
        suspect_titles = tuple(filter(self._screen.passes, titles))
        ending.update(*map(self._screen.words_of_ending, suspect_titles))
        return _Wording(stems, frozenset(ending), suspect_titles, suspects, len(sample))

    def _request_to_end(self, example: str) -> str | None:
        """Return the clause in which an example may ask to end something. "I don't need it, refund me" has none."""
        clauses = split_clauses(example)
        if len(clauses) > 1:
            clauses = [clause for clause in clauses if self._screen.words_of_ending(clause)]
        return next(filter(self._screen.passes, clauses), None)


def _folded(word: re.Match[str]) -> str:
    return "".join(words_of(word[0]))
