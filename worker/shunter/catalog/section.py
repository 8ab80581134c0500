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
    """An agent's queue and the delivery by which it takes messages. A scene, `fallback` and a topology each have one.

    Attributes:
        queue: The Redis key, or the queue on a broker. A scene's is `agents.NAME` by default. For `http`, `a2a` and
            `openai` it only labels metrics and errors. Scenes may share one if they `deliver` alike.
        deliver: `list` (LPUSH of the decision's JSON), `stream` (XADD with the field `decision`), `celery`, `http`,
            `a2a`, `openai`, `amqp`, or a plugin's name.
        task: For `celery`, the task's name.
        kwargs: For `celery`, the task's keyword arguments as fields of the decision, as in `{prompt: text}`. Without
            it the task gets the whole decision as its one argument.
        global_keyprefix: For `celery`, the agent's broker transport option of that name, if it has one.
        broker: For `celery` and `amqp`, the name under which the workers' environment has a broker's URL. Without it,
            `celery` uses Shunter's Redis.
        exchange: For `amqp`, the exchange to publish to, with `queue` as the routing key.
        url: For `http`, the endpoint. For `a2a` and `openai`, the agent's address.
        secret_env: For `http`, the environment variable that holds the signing secret, by default
            `SHUNTER_WEBHOOK_SECRET`. For `a2a` and `openai`, one that holds a bearer token.
        model: For `openai`, the model to ask for. By default the scene's name.
        reports: Whether the agent reports a result for each message, so that failures are retried.
        retries: The most times that the agent gets a request again after it failed there, in place of the defaults.
            Use 0 for work that must not be repeated. The message of an agent that dies is still taken over.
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
