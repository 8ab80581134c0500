"""The exact layer: matches patterns, whole-word keywords and verbatim examples, ignoring case and accents."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

import re2

from shunter.catalog.model import Catalog
from shunter.errors import CatalogError
from shunter.layers.findings import ExactMatch, RequestState, Verdict
from shunter.layers.protocol import Layer, RunOptions
from shunter.reading.message import read_message
from shunter.text import clean, fold, strip_accents

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each character stands as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Vowel signs of the Indic scripts, which `\w` does not count as letters.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_INDIC}])"
# A leading dot and a trailing ++ or # are part of a word: `.NET` is not "example.net", and `C` is not "C++".
_TOKEN = re.compile(rf"(?:(?<!{_LETTER})(?<!\.)\.)?{_LETTER}+(?:\+\+|#(?!\w))?|\S")
_END_PUNCTUATION = " .!?…؟。"
# Skin tones, and the selectors that one keyboard adds to an emoji and another leaves out.
_EMOJI_STYLE = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
# The symbol and emoji blocks, less the letters that make up flags.
_REPEATED_EMOJI = re.compile("([\u2600-\u27bf\U0001f300-\U0001faff])(?: ?\\1)+")


class ExactLayer(Layer):
    """Routes a request that the rules of exactly one scene match."""

    name = "exact"

    def __init__(self, catalog: Catalog) -> None:
        self._matcher = ExactMatcher(catalog)

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            if found := self._matcher.match(state.text, state.excluded):
                state.exact, state.verdict = found, Verdict("exact", found.scene, detail=found.rule)


class ExactMatcher:
    """Matches texts against the patterns, keywords and examples of a catalogue."""

    def __init__(self, catalog: Catalog) -> None:
        self._examples: dict[str, list[ExactMatch]] = defaultdict(list)
        self._keywords: dict[str, list[tuple[list[str], ExactMatch]]] = defaultdict(list)
        patterns = []
        for scene in catalog.scenes:
            verbatim = ExactMatch(scene.name, "example")
            for example in scene.examples:
                self._examples[_example_key(fold(read_message(example).text))].append(verbatim)
            for keyword in scene.keywords:
                if tokens := _TOKEN.findall(fold(keyword)):
                    self._keywords[tokens[0]].append((tokens, ExactMatch(scene.name, f"keyword {keyword!r}")))
            patterns += [(pattern, ExactMatch(scene.name, f"pattern '{pattern}'")) for pattern in scene.patterns]
        self._rejects = {_example_key(fold(read_message(text).text)) for text in catalog.rejects}
        self._pattern_hits = [hit for _, hit in patterns]
        self._patterns = _pattern_set([pattern for pattern, _ in patterns]) if patterns else None

    def match(self, text: str, excluded: Container[str] = ()) -> ExactMatch | None:
        """Return the first matching rule, if exactly one scene matches and the text is not among the `rejects`."""
        hits = [hit for hit in self.hits(text) if hit.scene not in excluded]
        if len({hit.scene for hit in hits}) != 1 or _example_key(fold(text)) in self._rejects:
            return None
        return hits[0]

    def hits(self, text: str) -> list[ExactMatch]:
        """Return every rule that matches, of any scene."""
        folded = fold(text)
        hits = list(self._examples.get(_example_key(folded), ()))
        if self._keywords:
            hits += self._keyword_hits(_TOKEN.findall(folded))
        if self._patterns is not None:
            found = self._patterns.Match(strip_accents(clean(text)).encode()) or ()
            hits += [self._pattern_hits[index] for index in sorted(found)]
        return hits

    def _keyword_hits(self, tokens: list[str]) -> Iterator[ExactMatch]:
        for start, token in enumerate(tokens):
            for phrase, hit in self._keywords.get(token, ()):
                if tokens[start : start + len(phrase)] == phrase:
                    yield hit


def _example_key(folded: str) -> str:
    """Return the text as it is compared with examples: without end punctuation, and each emoji plain and once."""
    if not folded.isascii():
        folded = _REPEATED_EMOJI.sub(r"\1", _EMOJI_STYLE.sub("", folded)) or folded
    return folded.rstrip(_END_PUNCTUATION) or folded


def _pattern_set(patterns: list[str]) -> re2.Set:
    """Compile all patterns into one RE2 set, which reads a text once and in linear time."""
    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    options.max_mem = 256 << 20
    automaton = re2.Set.SearchSet(options)
    try:
        for pattern in patterns:
            automaton.Add(strip_accents(clean(pattern)).encode())
        automaton.Compile()
    except re2.error as error:
        raise CatalogError(f"the patterns do not compile ({error}); `shunter check` names the line") from None
    return automaton
