"""The record of a label, from the moment that its request is sampled or offered until it is learned."""

import time
from collections.abc import Iterable
from uuid import uuid4

from pydantic import ConfigDict, Field

from shunter.catalog.model import Row
from shunter.catalog.section import omitted_when_unset
from shunter.labels.provenance import AUDIT, TRAFFIC, Uses, uses


class Label(Row):
    """A request with its provenance in `source` and, if that is an answer, its `scene`. None is out of scope.

    Args:
        id: Tells repeats of one request apart.
        time: When it was sampled or answered, as a Unix time. Of two people's answers, the later one counts.
        expires: When it is deleted. People's answers do not expire.
        key: The `request_key` of the request as it was asked, since `text` may have been edited, cut or removed.
        other_scenes: The further scenes of a message that asks for several things.
        new_scenes: The description of each of its scenes that learning it is to create.
        reviewer: Who answered it on the page.
        task: The id of the task that they answered.
        turn: Its position in its conversation, from 0, if it was answered apart from the other turns.
        learned: Whether it has been learned. The text is then in the catalogue, and no longer here.
    """

    # During an upgrade, workers of a later release may add fields to the labels in Redis.
    model_config = ConfigDict(extra="ignore")

    source: str
    id: str = Field(default_factory=lambda: uuid4().hex)
    time: float = 0.0
    expires: float | None = omitted_when_unset()
    key: str = omitted_when_unset("")
    other_scenes: tuple[str, ...] = omitted_when_unset(())
    new_scenes: dict[str, str] = omitted_when_unset({})
    reviewer: str | None = omitted_when_unset()
    task: str | None = omitted_when_unset()
    turn: int | None = omitted_when_unset()
    learned: bool = omitted_when_unset(False)

    @classmethod
    def of(cls, row: Row, source: str, **fields: object) -> "Label":
        """Return a row's request and scene as a label with this provenance."""
        return cls.model_validate(dict(row) | {"source": source} | fields)

    @property
    def uses(self) -> Uses:
        return uses(self.source)

    @property
    def scenes(self) -> tuple[str, ...]:
        """All the scenes that the answer names."""
        return () if self.scene is None else (self.scene, *self.other_scenes)

    def row(self) -> Row:
        """Return the row that learned.jsonl keeps of it."""
        fields = {name: getattr(self, name) for name in Row.model_fields}
        if self.source == AUDIT:
            fields["source"] = TRAFFIC
        return Row(**fields)

    def without_text(self) -> "Label":
        """Return the label without anything that the request's sender or its agent wrote."""
        removed = dict.fromkeys(("subject", "reply", "meta", "conversation"))
        return self.model_copy(update={**removed, "text": "", "origin": self.whole_origin})


def given_now(labels: Iterable[Label]) -> list[Label]:
    """Return the labels as answers that were given together, at this moment."""
    now = time.time()
    return [label.model_copy(update={"time": now}) for label in labels]
