"""Takes the turns of conversations through the layers, each after the one before it."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from shunter.catalog.model import Catalog
from shunter.catalog.redaction import Redactor
from shunter.layers.context.conversation import TURNS_KEPT, Conversation
from shunter.layers.context.layer import conversation_after
from shunter.layers.findings import RequestState, SlowWork
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions, Stopwatch, continue_layers, run_layers
from shunter.messages import Decision, EarlierTurn, Request
from shunter.router.decision import build_decision

_NEW = Conversation()


@dataclass(frozen=True, slots=True)
class DecidedTurn:
    """A turn's decision, and its conversation before and after it."""

    decision: Decision
    before: Conversation
    conversation: Conversation


class TurnRouter:
    """Routes in two stages. `read` needs no history, so any worker can do it early. `decide` must go in order."""

    def __init__(
        self, layers: Sequence[Layer], gate: Gate, catalog: Catalog, version: str, stopwatch: Stopwatch | None = None
    ) -> None:
        self._reading, self._deciding = split_at_context(layers)
        self._gate, self._catalog, self._version, self._stopwatch = gate, catalog, version, stopwatch

    def read(self, requests: Sequence[Request]) -> list[RequestState]:
        """Take the requests through the layers before the context layer, which include the encoder."""
        return run_layers(self._reading, requests, RunOptions(self._gate, stopwatch=self._stopwatch))

    def decide(
        self,
        states: Sequence[RequestState],
        conversations: Mapping[str, Conversation],
        deadline: float | None,
        started: float,
    ) -> list[DecidedTurn | SlowWork | None]:
        """Decide turns that have been read. `conversations` has what is known before them, and is not changed.

        Without a `deadline`, a turn that needs a slow layer gets the name of its task, and the turns after it get None.
        `started` is the `time.perf_counter()` at which the work began.
        """
        options = RunOptions(self._gate, deadline, defer_slow_layers=deadline is None, stopwatch=self._stopwatch)
        run = partial(continue_layers, self._deciding, options=options)
        before = dict(conversations)
        for state in states:
            if state.request.earlier_turns:
                state.earlier_turns = self._catch_up(state.request, before)
        build = partial(build_decision, catalog=self._catalog, version=self._version, started=started)
        after = run_in_order(states, before, run, redact=self._catalog.redactor, build=build)
        return [
            DecidedTurn(known.waiting or build(state), state.conversation, known)
            if known and state.conversation
            else state.deferred_to
            for state, known in zip(states, after, strict=True)
        ]

    def _catch_up(self, request: Request, conversations: dict[str, Conversation]) -> tuple[EarlierTurn, ...]:
        """If a request's conversation is new, route its `earlier_turns` without the LLM, to learn the topic.

        Returns the turns that were routed, each with its scene.
        """
        name = request.conversation or ""
        known = conversations.get(name, _NEW)
        if not name or known.turns:
            return ()
        turns = [turn for turn in request.earlier_turns if turn.text.strip()][-TURNS_KEPT:]
        blank = replace(request, subject=None, repo=None, wants_answer=False)
        states = self.read([replace(blank, text=turn.text) for turn in turns])
        run = partial(continue_layers, self._deciding, options=RunOptions(self._gate, deadline=time.time()))
        replayed = {name: _NEW}
        for state, turn in zip(states, turns, strict=True):
            run_in_order([state], replayed, run, [turn.reply], self._catalog.redactor)
            if turn.scene and turn.scene != replayed[name].turns[-1].scene:
                replayed[name] = replayed[name].redirected(turn.scene).with_reply(turn.reply)
        conversations[name] = replace(replayed[name], held_by=known.held_by, waiting=known.waiting)
        return tuple(replace(turn, scene=kept.scene) for turn, kept in zip(turns, replayed[name].turns, strict=True))


def split_at_context(layers: Sequence[Layer]) -> tuple[Sequence[Layer], Sequence[Layer]]:
    """Return the layers that need no earlier turns, and those from the first that does."""
    index = next(index for index, layer in enumerate(layers) if layer.name in ("choice", "context"))
    return layers[:index], layers[index:]


def run_in_order(
    states: Sequence[RequestState],
    conversations: MutableMapping[str, Conversation],
    run: Callable[[list[RequestState]], None],
    replies: Sequence[str | None] = (),
    redact: Redactor | None = None,
    build: Callable[[RequestState], Decision] | None = None,
) -> list[Conversation | None]:
    """Call `run` on batches that have one turn of each conversation at most, and keep `conversations` up to date.

    `replies` has what the agent answered to each turn, if that is known. A conversation stops at a turn that `run`
    defers. `redact` masks the turns that are kept, and `build` makes the decision of a turn that gets a question.
    Returns the conversation after each turn that was decided.
    """
    after: list[Conversation | None] = [None] * len(states)
    stopped: set[str | None] = set()
    for indices in _rounds(states):
        batch = {index: states[index] for index in indices if states[index].request.conversation not in stopped}
        for state in batch.values():
            if name := state.request.conversation:
                state.conversation = conversations.get(name, _NEW)
        run(list(batch.values()))
        for index, state in batch.items():
            if name := state.request.conversation:
                if state.deferred_to:
                    stopped.add(name)
                else:
                    reply = replies[index] if replies else None
                    conversation = conversation_after(state, redact).with_reply(reply)
                    if state.question and build:
                        conversation = conversation.waiting_with(build(state))
                    after[index] = conversations[name] = conversation
    return after


def _rounds(states: Sequence[RequestState]) -> Iterator[list[int]]:
    """Yield the indices of all first turns and requests without a conversation, then of all second turns, and so on."""
    rounds: dict[int, list[int]] = {}
    seen: Counter[str | None] = Counter()
    for index, state in enumerate(states):
        name = state.request.conversation
        rounds.setdefault(seen[name], []).append(index)
        seen[name] += bool(name)
    yield from rounds.values()
