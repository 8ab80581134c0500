"""The reread layer: routes the parts of a mail on their own, where the text as a whole is not the best guide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shunter.catalog.model import Catalog
from shunter.layers.excerpt import choose_excerpt
from shunter.layers.findings import RequestState
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions, continue_layers
from shunter.reading.mail_phrases import topic_words

# A subject of one word, such as "Account", is too broad to overrule the body.
_MIN_SUBJECT_WORDS = 2
# A reply may be about something new. Its thread's subject only helps to choose among this many of its own candidates.
_REPLY_CANDIDATES = 2
# If this share of the examples have a subject or a title, the fuzzy layer has learned how much to weigh one.
_TITLED_SHARE = 1 / 3


@dataclass(frozen=True, slots=True)
class _Reading:
    """Another text to route for a request, and the scenes that it may choose. None allows any."""

    text: str
    scenes: frozenset[str] | None = None


class RereadLayer(Layer):
    """Takes other readings of a mail through `earlier_layers`, and keeps the first that gets a scene.

    A subject that gets a scene overrules the body. The other readings are only tried on an undecided request: the body
    alone, a reply with its thread's subject, and the earlier messages behind a vague reply or a forward.
    """

    name = "reread"

    def __init__(self, earlier_layers: Sequence[Layer], catalog: Catalog, fits: Callable[[str], bool]) -> None:
        self._earlier_layers, self._fits = earlier_layers, fits
        examples = [example for scene in catalog.scenes for example in scene.examples]
        titled = sum(example.startswith("Subject: ") or "\n\n" in example for example in examples)
        self._routes_parts = titled <= _TITLED_SHARE * len(examples)

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        message = state.message
        if message is None or not (message.subject or message.thread_subject or message.earlier or message.asides):
            return False
        return not state.is_settled

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        pending = [(state, readings) for state in states if (readings := self._readings(state))]
        while pending:
            trials = [self._trial(state, readings[0].text) for state, readings in pending]
            continue_layers(self._earlier_layers, trials, options)
            undecided = []
            for (state, (reading, *others)), trial in zip(pending, trials, strict=True):
                scene = trial.verdict.scene
                if scene and (reading.scenes is None or scene in reading.scenes):
                    _adopt(state, trial)
                elif others:
                    undecided.append((state, others))
            pending = undecided
        for state in states:
            if state.verdict.scene is None and state.message and state.message.asides:
                # The LLM may find a request where the fuzzy layer found none.
                state.text = choose_excerpt("\n\n".join([state.text, *state.message.asides]), self._fits)

    def _trial(self, state: RequestState, text: str) -> RequestState:
        return RequestState(state.request, choose_excerpt(text, self._fits), excluded=state.excluded, twins=state.twins)

    def _readings(self, state: RequestState) -> list[_Reading]:
        """Return the readings to try, in order."""
        message = state.message
        assert message
        has_parts = self._routes_parts and message.subject and message.body
        subject_first = has_parts and topic_words(message.subject) >= _MIN_SUBJECT_WORDS
        readings = [_Reading(message.subject)] if subject_first else []
        if state.verdict.scene is not None:
            return readings
        if has_parts:
            readings += [_Reading(message.body), *([] if subject_first else [_Reading(message.subject)])]
        if message.thread_subject:
            likeliest = frozenset(candidate.scene for candidate in state.fuzzy.candidates[:_REPLY_CANDIDATES])
            readings.append(_Reading(f"{message.thread_subject}\n\n{message.body}", likeliest))
        return readings + [_Reading(text) for text in message.earlier]


def _adopt(state: RequestState, trial: RequestState) -> None:
    """Let a reading decide the request, unless it only confirms the scene that the whole text already has."""
    if trial.verdict.scene != state.verdict.scene:
        state.text, state.exact, state.fuzzy, state.verdict = trial.text, trial.exact, trial.fuzzy, trial.verdict
        state.rule = trial.rule
