"""The fuzzy layer: routes a request to its best scene if the gate finds that likely enough."""

from collections.abc import Sequence

from shunter.encoders.protocol import Encoder
from shunter.encoders.readable import readable_part
from shunter.layers.exclusion import exclude_scenes
from shunter.layers.findings import FuzzyMatch, RequestState, Verdict
from shunter.layers.fuzzy.matcher import FuzzyMatcher
from shunter.layers.protocol import Layer, RunOptions
from shunter.text import clean

# Texts in each of the cache's two generations. A match takes about 1 kB.
CACHE_SIZE = 5000
_UNREADABLE = Verdict("fallback", reason="low_confidence", detail="the encoder cannot read this text")


class FuzzyLayer(Layer):
    """Caches the matches of at least the last `cache_size` texts, so a repeat is not encoded again."""

    name = "fuzzy"

    def __init__(self, matcher: FuzzyMatcher, encoder: Encoder, cache_size: int = CACHE_SIZE) -> None:
        self.matcher = matcher
        self.encoder = encoder
        self._cache_size = cache_size
        self._recent: dict[str, FuzzyMatch] = {}
        self._older: dict[str, FuzzyMatch] = {}

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        texts = [readable_part(clean(state.text), self.encoder) for state in states]
        matches = self._match([text for text in texts if text])
        # A student is unsure around the bundle's first cut-off. Labels or tightening may have moved the gate since.
        # A certificate, though, is of the student's answers as they are.
        if options.gate.status != "certified":
            close = [text for text, match in matches.items() if match.by_student and options.gate.is_close_call(match)]
            matches.update(zip(close, self.matcher.match_by_encoder(close), strict=True))
        for state, text in zip(states, texts, strict=True):
            if text:
                state.fuzzy = matches[text]
                if state.excluded:
                    exclude_scenes(state)
                state.verdict = options.gate.judge_fuzzy(state.fuzzy)
            else:
                state.verdict = _UNREADABLE

    def _match(self, texts: list[str]) -> dict[str, FuzzyMatch]:
        matches = {text: found for text in texts if (found := self._recent.get(text) or self._older.get(text))}
        new = list(dict.fromkeys(text for text in texts if text not in matches))
        matches.update(zip(new, self.matcher.match(new), strict=True))
        # Swapping two generations drops the texts that were not asked again, and needs no lock between threads.
        if len(self._recent) >= self._cache_size:
            self._older, self._recent = self._recent, {}
        self._recent.update(matches)
        return matches
