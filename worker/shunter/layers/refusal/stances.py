"""Cutting a message into clauses, and reading each clause's stance towards a scene's action."""

import re
from collections.abc import Iterable
from functools import cache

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
    r"|(?<=\w)(?<!n't)(?<!not) (?=(?:but|just|because|so|actually|mas|porque|pero|mais|aber|sondern|اما|ولی) \S+ )",
    re.IGNORECASE,
)
# "Do not, under any circumstances, cancel it" is one clause.
_ASIDE = re.compile(r"(?<=not|n't), (?:\w+ ){0,3}\w+,(?= )", re.IGNORECASE)
_MASKS = re.compile(rf"{MASK}(?: ?{MASK})+")
# A scene is for a stance, as one that cancels orders is for refusals, if this share of its examples has it.
_USUAL_STANCE = 0.15
# The probability above which an example has a stance.
_SURE = 0.6
# The stances of a scene's examples that can make a clause of each stance a request for that scene.
_ALIKE = {"refusal": ("refusal", "retraction"), "keep": ("keep",), "retraction": ("retraction",)}
# At most about this many of a scene's examples are read for that.
_EXAMPLES_READ = 30
# A word that the shipped examples have this often, such as "not" or "the", is grammar and is never masked.
_GRAMMAR_FREQUENCY = 8
# Words that start with the same letters, this many, are taken as forms of one word.
_STEM = 5


def split_clauses(text: str) -> list[str]:
    """Return the clauses in order. A lone word, such as "wait," or "actually,", stays with the clause after it."""
    clauses: list[str] = []
    for piece in filter(None, _BREAK.split(_ASIDE.sub("", text))):
        if clauses and clauses[-1].isascii() and clauses[-1].rstrip(",.").isalpha():
            clauses[-1] += f" {piece}"
        else:
            clauses.append(piece)
    return clauses


class Stances:
    """Reads stances with the scenes' own words masked, so that "scrap the payment reminder" is "scrap the foo"."""

    def __init__(self, parts: Parts, catalog: Catalog, encoder: Encoder) -> None:
        self._classifier = Classifier(STANCES, parts, catalog.config, encoder)
        self._screen = Screen(parts.get(SCREEN) or fit_screen(catalog.config.kinds))
        self._texts = {
            scene.name: [*scene.examples, *scene.keywords, scene.name.replace("_", " ")] for scene in catalog.scenes
        }
        self._stems = cache(self._stems_of)
        self._examples = cache(self._read_examples)

    def suspects(self, text: str) -> list[str]:
        """Return the clauses that are worth reading with the encoder. Most messages have none."""
        if not self._screen.has_cue(text):
            return []
        return list(filter(self._screen.passes, split_clauses(text)))

    def read(self, clause: str, scenes: Iterable[str], hidden: str | None = None) -> Probabilities:
        """Return the probability of each stance for a clause about one of `scenes`. The word `hidden` is masked too."""
        stems = [self._stems(scene) for scene in scenes]

        def mask(found: re.Match[str]) -> str:
            word = "".join(words_of(found[0]))
            is_grammar = self._classifier.frequencies.get(word, 0) >= _GRAMMAR_FREQUENCY
            is_object = not is_grammar and any(word[:_STEM] in own for own in stems)
            return MASK if is_object or word == hidden else found[0]

        masked = WORD.sub(mask, clean(clause))
        return self._classifier.probabilities(_MASKS.sub(MASK, masked).rstrip(" ,.!"))

    def asks_for(self, clause: str, stance: str, scene: str) -> bool:
        """Return whether a clause that seems to decline is the scene's kind of request, by the scene's examples.

        "No more mail" asks to unsubscribe, and "scrap my order" to cancel. "Let's not cancel my order" does not.
        """
        examples = self._examples(scene)
        alike = [text for text, stances in examples if share_of(_ALIKE[stance], stances) > _SURE]
        if not alike:
            return False
        words = set(words_of(clause))
        nearest = max(alike, key=lambda text: len(words.intersection(words_of(text))))
        cue = self._screen.strongest_word(nearest)
        if cue in words:
            # If it declines even without the example's word, it negates that word.
            return share_of(DECLINING, self.read(clause, [scene], hidden=cue)) <= _SURE
        return len(alike) >= _USUAL_STANCE * len(examples)

    def _read_examples(self, scene: str) -> list[tuple[str, Probabilities]]:
        texts = self._texts.get(scene, [scene])
        sample = texts[:: len(texts) // _EXAMPLES_READ + 1]
        clauses = [(self.suspects(text) or [text])[0] for text in sample]
        return [(clause, self.read(clause, [scene])) for clause in clauses]

    def _stems_of(self, scene: str) -> frozenset[str]:
        return frozenset(word[:_STEM] for text in self._texts.get(scene, ()) for word in words_of(text))
