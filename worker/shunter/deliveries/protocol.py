"""The `Delivery` protocol. docs/how-to/extend.md shows how to add a delivery."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from shunter.errors import ShunterError
from shunter.messages import Decision
from shunter.origin import Origin
from shunter.settings import Settings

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
        urgent_first: Whether to insert urgent messages near the front. It needs a list that is filled by `LPUSH`.
    """

    key: str
    type: str
    length_command: str
    urgent_first: bool = False


class SendFailed(ShunterError):
    """An agent outside Redis did not accept a message. The text is logged, so it must hold no secret and no request.

    Args:
        message: What went wrong.
        retry: Whether a later attempt may succeed. If not, the message becomes a dead letter at once.
        retry_after: The least seconds to wait before that attempt.
        reached: Whether the agent may have worked on the message. Only then does a destination's `retries` apply.
    """

    def __init__(self, message: str, *, retry: bool = True, retry_after: float = 0, reached: bool = True) -> None:
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after
        self.reached = reached


class Sender(Protocol):
    """The connections to one server outside Redis. Threads share it."""

    def send(self, destination: "Destination", decision: Decision, payload: str) -> Mapping[str, Any] | None:
        """Return once the server has accepted a decision, whose JSON is `payload`. Raises SendFailed.

        Return the agent's result if its response holds one, and otherwise None. A result's `reply` is the answer for
        the producer.
        """


@dataclass(frozen=True, slots=True)
class SessionTurn:
    """A turn that an agent has answered. `origin` has the hashes by which `shunter forget` finds it."""

    delivery_id: str
    text: str
    reply: str
    origin: Origin = ()


@dataclass(frozen=True, slots=True)
class Session:
    """What a delivery remembers between the turns that one agent has of one conversation.

    Attributes:
        context_id: The agent's own id for the conversation.
        task_id: The agent's task that waits for the next turn.
        seen: The ids of what that task has sent in earlier turns.
        turns: The turns so far, for an agent that remembers none.
        v: The version of the stored format.
    """

    context_id: str = ""
    task_id: str = ""
    seen: tuple[str, ...] = ()
    turns: tuple[SessionTurn, ...] = ()
    v: Literal[1] = 1


class Reply(Protocol):
    """Where a `StreamingSender` puts what its agent says. `stream`, `hold` and `release` are those of `Job`."""

    @property
    def text(self) -> str:
        """The reply so far."""

    def stream(self, text: str) -> None: ...

    def replace(self, text: str) -> None:
        """Make `text` the whole reply."""

    def hold(self) -> None: ...

    def release(self) -> None: ...

    def session(self, agent: str) -> Session:
        """Return the conversation's session with the agent of this name, which is empty at first."""

    def keep_session(self, agent: str, session: Session) -> None:
        """Keep a session for as long as the conversation. Without a conversation it does nothing."""


@runtime_checkable
class StreamingSender(Protocol):
    """A sender whose agent replies during the call, piece by piece. Threads share it."""

    def converse(self, destination: "Destination", decision: Decision, reply: Reply) -> Mapping[str, Any]:
        """Send a request, pass the agent's reply on, and return its result. Raises SendFailed."""


class Delivery(Protocol):
    """One way to hand a decision to an agent. It takes no arguments to build, and threads share it.

    A delivery to Shunter's Redis defines `queue` and `command`. One to anywhere else defines `endpoint` and `connect`,
    and its messages go through the outbox.

    Attributes:
        keys: The optional keys of a destination that it reads, such as `task`. `check` refuses the others.
    """

    keys: tuple[str, ...] = ()

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        """Yield the mistakes in a destination that uses this delivery."""
        yield from ()

    def queue(self, destination: "Destination") -> RedisQueue | None:
        """Return the queue that `command` writes to, or None if the destination is outside Shunter's Redis."""
        return None

    def command(self, destination: "Destination", decision: Decision, payload: str) -> Command:
        """Return the Redis command that delivers a decision, whose JSON is `payload`.

        It runs in the script that removes the request from the stream, so it runs exactly once. Raise
        ShunterError if the agent could not read this decision, and the request becomes a dead letter.
        """
        raise ShunterError(f"the delivery {destination.deliver!r} defines `queue` but not `command`")

    def endpoint(self, destination: "Destination") -> str:
        """Return a name for the destination's server. Destinations with one name share a sender and its limit."""
        return destination.queue

    def connect(self, destination: "Destination", settings: Settings) -> Sender | StreamingSender:
        """Return a sender for the destination's server, without contacting it. Raises ShunterError on bad setup."""
        raise ShunterError(f"the delivery {destination.deliver!r} defines neither `queue` nor `connect`")
