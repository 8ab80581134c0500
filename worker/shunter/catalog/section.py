"""The base class of the catalogue's models, and `Destination`, which several of them contain."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

# The keys of a destination that only some deliveries read.
DELIVERY_KEYS = ("task", "kwargs", "global_keyprefix", "broker", "exchange", "url", "secret_env", "model")


def omitted_when_unset(default: Any = None, **constraints: Any) -> Any:
    """Return a field that is not serialised while it has its default.

    Older catalogues then keep their digests, and so their calibrations.
    """
    return Field(default, exclude_if=lambda value: value == default, **constraints)


class Section(BaseModel):
    """A part of a catalogue's files. It is immutable and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Destination(Section):
    """An agent's queue and the delivery by which it takes messages.

    Attributes:
        queue: The queue's name. For `http`, `a2a` and `openai` it only labels metrics and errors.
        deliver: The name of the delivery.
        task: For `celery`, the task's name.
        kwargs: For `celery`, the task's keyword arguments as fields of the decision. Without it the task gets the
            whole decision as its one argument.
        global_keyprefix: For `celery`, the agent's broker transport option of that name.
        broker: For `celery` and `amqp`, the name under which the workers' environment has a broker's URL.
        exchange: For `amqp`, the exchange to publish to, with `queue` as the routing key.
        url: For `http`, the endpoint. For `a2a` and `openai`, the agent's address.
        secret_env: For `http`, the environment variable that holds the signing secret. For `a2a` and `openai`, the
            one that holds a bearer token.
        model: For `openai`, the model to ask for.
        reports: Whether the agent reports a result for each message.
        retries: The most times that the agent gets a request again after it failed there, in place of the defaults.
    """

    queue: str
    deliver: str = "list"
    task: str | None = None
    kwargs: dict[str, str] | None = None
    global_keyprefix: str | None = omitted_when_unset()
    broker: str | None = omitted_when_unset()
    exchange: str | None = omitted_when_unset()
    url: str | None = omitted_when_unset()
    secret_env: str | None = omitted_when_unset()
    model: str | None = omitted_when_unset()
    reports: bool = False
    retries: int | None = omitted_when_unset(None, ge=0, le=100)
