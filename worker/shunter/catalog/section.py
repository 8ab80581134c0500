"""The base class of the catalogue's models, and `Destination`, which several of them contain."""

from pydantic import BaseModel, ConfigDict

# The keys of a destination that only some deliveries read.
DELIVERY_KEYS = ("task", "kwargs", "global_keyprefix")


class Section(BaseModel):
    """A part of a catalogue's files. It is immutable and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Destination(Section):
    """An agent's queue and the delivery by which it takes messages.

    For `celery`, `kwargs` maps the task's keyword arguments to fields of the decision. Without it the task gets the
    whole decision as its one argument. `global_keyprefix` is the agent's broker transport option of that name.
    """

    queue: str
    deliver: str = "list"
    task: str | None = None
    kwargs: dict[str, str] | None = None
    global_keyprefix: str | None = None
    reports: bool = False
