"""The `Delivery` protocol. docs/how-to/extend.md shows how to add a delivery."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from shunter.messages import Decision

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

# A Redis command and its arguments, such as ("LPUSH", "agents.billing", "…").
Command = tuple[str, ...]
# A mistake in a destination: the path of the key that it concerns, and the message for the user.
Problem = tuple[tuple[str, ...], str]


@dataclass(frozen=True, slots=True)
class RedisQueue:
    """An agent's queue in Shunter's Redis.

    Args:
        key: The Redis key.
        type: What `TYPE` answers for the key, such as `list`. A key of another type makes a dead letter.
        length_command: The command that counts its messages, such as `LLEN`.
    """

    key: str
    type: str
    length_command: str


class Delivery(Protocol):
    """One way to hand a decision to an agent. It takes no arguments to build, and threads share it.

    Attributes:
        keys: The optional keys of a destination that it reads, such as `task`. `check` refuses the others.
    """

    keys: tuple[str, ...] = ()

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        """Yield the mistakes in a destination that uses this delivery."""
        yield from ()

    def queue(self, destination: "Destination") -> RedisQueue:
        """Return the queue that `command` writes to."""

    def command(self, destination: "Destination", decision: Decision, payload: str) -> Command:
        """Return the Redis command that delivers a decision, whose JSON is `payload`.

        It runs in the script that removes the request from the stream, so it runs exactly once. Raise
        ShunterError if the agent could not read this decision, and the request becomes a dead letter.
        """
