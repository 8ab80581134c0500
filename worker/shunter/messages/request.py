"""What a producer sends."""

from dataclasses import dataclass, field
from typing import Any, Literal

from shunter.messages.budget import Limits
from shunter.messages.plan import TopologyName

Priority = Literal["normal", "high"]


@dataclass(frozen=True, slots=True)
class EarlierTurn:
    """A turn of a conversation that took place before Shunter saw the conversation.

    Args:
        text: What the user said.
        reply: What the user was answered.
        scene: The scene that answered, if that is known.
    """

    text: str
    reply: str | None = None
    scene: str | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """What a producer asks for.

    Args:
        id: The idempotency key. `Client` makes one up if it is empty.
        text: The request in natural language.
        repo: The repository that it is about: a name under the catalogue's `repos`.
        budget: Limits on its plan.
        meta: Any JSON. It is handed through to the agent.
        conversation: The id of the conversation that it is a turn of.
        subject: The subject of an e-mail, or the title of a ticket.
        priority: `high` lets it pass a backlog.
        topology: The topology to start with, instead of the one that Shunter would choose.
        max_topology: The largest topology that it may start with or escalate to.
        catalog: The name of the catalogue that decides it. Default: the one that was published without a name.
        wants_answer: Whether to keep the agent's reply for the producer. `Client.ask` sets it.
        earlier_turns: The conversation so far, oldest first. It is used only if Shunter remembers no turn of it.
        mail: The reference under which Redis keeps a large mail whole. `Client` and the gateway set it.
        traceparent: The W3C trace context of the span that sends it. `Client` sets it from the current span.
    """

    id: str
    text: str
    repo: str | None = None
    budget: Limits | None = None
    meta: Any = field(default_factory=dict)
    conversation: str | None = None
    subject: str | None = None
    priority: Priority | None = None
    topology: TopologyName | None = None
    max_topology: TopologyName | None = None
    catalog: str | None = None
    wants_answer: bool = False
    earlier_turns: tuple[EarlierTurn, ...] = ()
    mail: str | None = None
    traceparent: str | None = None
