"""The base of every section in a catalogue's files, and the section that says where messages go."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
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
