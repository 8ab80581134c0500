"""Amounts of work: what is granted or spent, and the limits on it."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field, with_config

Amount = Annotated[int, Field(ge=0, le=2**53)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
DIMENSIONS = ("iterations", "calls", "tokens", "seconds", "retries", "handoffs")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True)
class Budget:
    """An amount in each of six dimensions: what a plan or step is granted, has spent or has left.

    Args:
        iterations: Turns of an agent's loop.
        calls: Calls to tools or models.
        tokens: Tokens of a model.
        seconds: Wall-clock time.
        retries: Further attempts after a failure.
        handoffs: Times that one step passes its work to another.
    """

    iterations: Amount = 0
    calls: Amount = 0
    tokens: Amount = 0
    seconds: Seconds = 0
    retries: Amount = 0
    handoffs: Amount = 0


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True)
class Limits:
    """The most that a request's plan may be granted. A dimension that is left out is not limited.

    Args:
        iterations: Turns of an agent's loop.
        calls: Calls to tools or models.
        tokens: Tokens of a model.
        seconds: Wall-clock time.
        retries: Further attempts after a failure.
        handoffs: Times that one step passes its work to another.
    """

    iterations: Amount | None = None
    calls: Amount | None = None
    tokens: Amount | None = None
    seconds: Seconds | None = None
    retries: Amount | None = None
    handoffs: Amount | None = None
