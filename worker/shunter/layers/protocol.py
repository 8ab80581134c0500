"""The `Layer` protocol, and the loop that takes a batch of requests through a list of layers."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from shunter.errors import EncoderFailure
from shunter.layers.findings import RequestState, SlowWork, Verdict
from shunter.layers.gate import Gate
from shunter.messages import Request

# Takes the name of a layer and the seconds that it spent on one batch.
Stopwatch = Callable[[str, float], None]


@dataclass(frozen=True, slots=True)
class RunOptions:
    """What applies to every request of a batch.

    Args:
        gate: The cut-offs that keep errors within the budget.
        deadline: The `time.time()` after which no layer may wait for another service. None leaves it to the layer.
        defer_slow_layers: Whether to set `deferred_to` on a request that needs a slow layer, instead of running it.
        stopwatch: Is told the time that each layer took.
        require_encoder: Whether to raise EncoderFailure, instead of letting the requests that it affects fall back.
    """

    gate: Gate
    deadline: float | None = None
    defer_slow_layers: bool = False
    stopwatch: Stopwatch | None = None
    require_encoder: bool = False


class Layer(Protocol):
    """One stage of routing. Subclass it, set `name` and implement `run`.

    Threads share a layer. What it does with a request must not depend on the other requests of the batch.

    A plugin's class is built from the `Catalog`. One that runs before `split` also sees each part of a split message. A
    worker that lacks the plugin refuses the bundle.

    Attributes:
        name: Labels the layer in metrics.
        slow_task: For a layer that is too slow for a worker's batch loop, the Celery task that runs it instead.
    """

    name: str
    slow_task: SlowWork | None = None

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        """Return whether the layer has work to do on a request. By default it has if no scene is chosen yet."""
        return state.verdict.scene is None

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        """Record findings in the accepted `states`. To decide a request, set its `verdict`."""


def run_layers(layers: Sequence[Layer], requests: Sequence[Request], options: RunOptions) -> list[RequestState]:
    """Take the requests through the layers in order, and return what was found for each."""
    states = [RequestState(request, request.text) for request in requests]
    continue_layers(layers, states, options)
    return states


def continue_layers(layers: Sequence[Layer], states: Sequence[RequestState], options: RunOptions) -> None:
    """Take requests that earlier layers have seen through more layers."""
    if not states:
        return
    # A layer that runs earlier layers on parts of a message must not take a failure for an unsure part.
    inner = replace(options, require_encoder=True)
    for layer in layers:
        accepted = [
            state
            for state in states
            if not (state.final or state.deferred_to or state.encoder_failed) and layer.accepts(state, options.gate)
        ]
        if layer.slow_task and options.defer_slow_layers:
            for state in accepted:
                state.deferred_to = layer.slow_task
        elif accepted:
            started = time.perf_counter()
            try:
                layer.run(accepted, inner)
            except EncoderFailure as failure:
                if options.require_encoder:
                    raise
                verdict = Verdict("fallback", reason="encoder_unavailable", detail=str(failure))
                for state in accepted:
                    state.verdict, state.steps, state.topology, state.encoder_failed = verdict, (), None, True
            if options.stopwatch:
                options.stopwatch(layer.name, time.perf_counter() - started)
