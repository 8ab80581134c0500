"""The base class of the catalogue's models, and `Destination`, which several of them contain."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A part of a catalogue's files. It is immutable and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Destination(Section):
    """An agent's queue and the form in which it takes messages.

    For `celery`, `kwargs` maps the task's keyword arguments to fields of the decision. Without it the task gets the
    whole decision as its one argument.
    """

    queue: str
    deliver: Literal["list", "stream", "celery"] = "list"
    task: str | None = None
    kwargs: dict[str, str] | None = None
    reports: bool = False
