"""A labelling session: which request each reviewer gets next, and what their answers do."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import RLock

from redis import RedisError

from shunter.catalog.labels import label_key
from shunter.catalog.rows import scene_of
from shunter.errors import CatalogError, InvalidMessage
from shunter.labels.names import likely_mistake
from shunter.learning.audit import Audit, answered
from shunter.learning.labelling.answers import Answer, AnswerStore, new_scenes
from shunter.learning.labelling.items import Item
from shunter.learning.labelling.preparation import Preparation, Task
from shunter.text import is_blank, printable, quoted

# The share of tasks that are drawn for the audit. They teach too, though less than chosen ones do.
_AUDIT_SHARE = 0.5
# Labels between two updates of the estimate and of the choice of requests.
_LABELS_PER_UPDATE = 10


class DoubtfulName(CatalogError):
    """The name of a new scene looks like a mistake, and has not been confirmed."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a reviewer said of the item `id`.

    `scenes` is empty for a request that no scene owns, and None to skip it. With `new_scene`, a description, it names
    one scene to create, and `confirmed` accepts a name that looks like a mistake. `text` and `subject` replace the
    request's own.
    """

    id: str
    scenes: tuple[str, ...] | None
    text: str | None = None
    subject: str | None = None
    new_scene: str | None = None
    confirmed: bool = False


class LabellingSession:
    """Hands out tasks and stores answers. Threads may share it. A reviewer is any string that identifies a person."""

    def __init__(self, preparation: Preparation, store: AnswerStore, audit: Audit) -> None:
        self._preparation, self._store, self._audit = preparation, store, audit
        self._shown: dict[str, Task] = {}
        self._lock = RLock()

    def next_task(self, reviewer: str) -> Task | None:
        """Return the task that the reviewer has not answered yet, or a new one. None means that none is left."""
        with self._lock:
            if (task := self._shown.pop(reviewer, None)) is None or not self._reserve(task.item, reviewer):
                task = self._take(reviewer)
            if task:
                self._shown[reviewer] = task
            self._send_to_audit()
            return task

    def answer(self, reviewer: str, reply: Reply) -> None:
        """Store an answer. Raise `InvalidMessage` or `CatalogError` if its item, text or scenes are not valid."""
        with self._lock:
            shown = self._shown.get(reviewer)
            item = shown.item if shown and shown.item.id == reply.id else self._preparation.find(reply.id)
            if item is None:
                raise InvalidMessage("that request is no longer waiting; reload the page")
            edits = {name: value for name in ("text", "subject") if (value := getattr(reply, name)) is not None}
            row = item.row.model_copy(update=edits).masked(self._preparation.catalog.redactor)
            if is_blank(row.full_text):
                raise InvalidMessage("the request is empty; keep the words that say what is wanted, or skip it")
            scenes = None if reply.scenes is None else self._scene_names(reply.scenes, reply)
            # Each answer with a new scene describes it, so that it outlives the undoing of the first.
            description = new_scenes(self._store.unlearned()).get(scenes[0], reply.new_scene) if scenes else None
            # Skipped texts and earlier messages are not stored, as nobody has checked them for personal data.
            stored = item.without_text() if scenes is None else replace(item, row=row, earlier=())
            self._store.save(Answer(stored, scenes, description), reviewer)
            self._shown.pop(reviewer, None)
            self._send_to_audit()
            if scenes is not None and self._store.label_count() % _LABELS_PER_UPDATE == 0:
                self._preparation.update()

    def undo(self, reviewer: str) -> None:
        """Take back the reviewer's last answer that has not been learned, and make its request their next task."""
        with self._lock:
            if (last := self._store.last(reviewer)) is None:
                raise InvalidMessage("there is nothing to undo")
            items = [answer.item for answer in self._store.for_request(last.item.request)]
            self._audit.save(item.record for item in items if item.record)
            self._store.delete(item.id for item in items)
            if shown := self._shown.pop(reviewer, None):
                self._preparation.put_back(shown)
            original = self._preparation.find(last.item.id)
            if last.scenes is not None:
                original = replace(original or last.item, row=last.item.row)
            if original:
                self._shown[reviewer] = self._preparation.task_for(original)

    def _take(self, reviewer: str) -> Task | None:
        self._store.release(reviewer)
        while task := self._preparation.take(prefer_audit=random.random() < _AUDIT_SHARE):
            if self._reserve(task.item, reviewer):
                return task
        return None

    def _reserve(self, item: Item, reviewer: str) -> bool:
        """Return whether the reviewer may have the item. An audited repeat of an answered request gets that answer."""
        if not (known := self._store.for_request(item.request)):
            return self._store.lease(item.request, reviewer)
        if item.record and all(answer.item.id != item.id for answer in known):
            self._store.save(Answer(item.without_text(), known[0].scenes), None)
        return False

    def _scene_names(self, names: Sequence[str], reply: Reply) -> tuple[str, ...]:
        known = {label_key(name): name for name in self._preparation.scenes()}
        if reply.new_scene is None:
            if unknown := [name for name in names if label_key(name) not in known]:
                raise CatalogError(f"there is no scene {quoted(unknown[0])}")
            return tuple(dict.fromkeys(known[label_key(name)] for name in names))
        if len(names) != 1 or is_blank(names[0]) or (name := scene_of(printable(names[0]))) is None:
            raise CatalogError("a new scene needs one name, other than `none`")
        if label_key(name) in known:
            raise CatalogError(f"there is already a scene {quoted(known[label_key(name)])}")
        if not reply.confirmed and (mistake := likely_mistake(name, known.values())):
            raise DoubtfulName(mistake)
        return (name,)

    def _send_to_audit(self) -> None:
        """Copy answers to Redis. While it is away they wait on disk."""
        with suppress(RedisError):
            waiting = self._store.unaudited()
            self._audit.save(answered(one.item.record, one.scenes) for one in waiting if one.item.record)
            self._store.mark_audited(one.item.id for one in waiting)
