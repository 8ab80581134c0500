"""A labelling session on the page: which request each reviewer gets next, and what their answers store."""

import random
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from threading import RLock
from uuid import uuid4

from shunter.catalog.labels import label_key
from shunter.catalog.rows import scene_of
from shunter.errors import CatalogError, InvalidMessage
from shunter.labels.label import Label
from shunter.labels.names import likely_mistake
from shunter.labels.provenance import SKIPPED
from shunter.labels.store import LabelStore
from shunter.learning.audit import answered
from shunter.review.labelling.task_queue import TaskQueue, still_holds
from shunter.review.labelling.tasks import Task
from shunter.text import is_blank, printable, quoted
from shunter.transport.audit_labels import AuditRecord

# The share of tasks that are drawn for the audit. They teach too, though less than chosen ones do.
_AUDIT_SHARE = 0.5


class DoubtfulName(CatalogError):
    """The name of a new scene looks like a mistake, and has not been confirmed."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a reviewer said of the task `id`.

    `scenes` is empty for a request that no scene owns, and None to skip it. With `new_scene`, a description, one of
    them may be a scene to create, and `confirmed` accepts a name that looks like a mistake. `text` and `subject`
    replace the request's own.
    """

    id: str
    scenes: tuple[str, ...] | None
    text: str | None = None
    subject: str | None = None
    new_scene: str | None = None
    confirmed: bool = False


class LabellingSession:
    """Hands out tasks and stores answers. Threads may share it. A reviewer is any string that identifies a person."""

    def __init__(self, queue: TaskQueue, store: LabelStore) -> None:
        self._queue = queue
        self._store = store
        self._shown: dict[str, Task] = {}
        self._lock = RLock()

    def next_task(self, reviewer: str) -> Task | None:
        """Return the task that the reviewer has not answered yet, or a new one. None means that none is left."""
        with self._lock:
            scenes = self._queue.scenes()
            task = self._shown.pop(reviewer, None)
            if task is None or not self._reserve(task, reviewer, scenes):
                task = self._take(reviewer, scenes)
            if task is None:
                return None
            self._shown[reviewer] = self._queue.with_suggestions(task)
            return self._shown[reviewer]

    def answer(self, reviewer: str, reply: Reply) -> bool:
        """Store an answer. Return False, and store nothing, if another answer to the request came first and differs.

        Raises:
            InvalidMessage: The task is unknown, or its edited text is blank.
            CatalogError: A scene is unknown, or cannot be made.
        """
        with self._lock:
            task = self._shown.get(reviewer)
            if task is None or task.id != reply.id:
                task = self._queue.find(reply.id)
            if task is None:
                raise InvalidMessage("that request is no longer waiting; reload the page")
            scenes = self._queue.scenes()
            label = self._label(task, reply, reviewer, scenes)
            self._shown.pop(reviewer, None)
            with self._store.transaction():
                self._store.release(reviewer)
                earlier = self._earlier_answer(task, scenes)
                if earlier and not _may_replace(label, earlier):
                    self._audit(task, earlier)
                    return label.source == SKIPPED or set(earlier.scenes) == set(label.scenes)
                self._store.put([label])
                if earlier:
                    self._store.audit(label, [_answered(one, label) for one in self._store.audited_by(earlier)])
                    self._store.delete([earlier])
                self._audit(task, label)
            return True

    def undo(self, reviewer: str) -> None:
        """Take back the reviewer's last answer that has not been learned, and make its request their next task."""
        with self._lock:
            with self._store.transaction():
                last = self._store.last_by(reviewer)
                if last is None:
                    raise InvalidMessage("there is nothing to undo")
                records = [replace(record, state="waiting", label=()) for record in self._store.audited_by(last)]
                self._store.audit(last, records)
                self._store.delete([last])
            if reviewer in self._shown:
                self._queue.put_back(self._shown.pop(reviewer))
            task = self._queue.find(last.task or "")
            if last.source != SKIPPED:
                task = _as_left(task, last, records)
            if task:
                self._shown[reviewer] = task

    def _take(self, reviewer: str, scenes: dict[str, str]) -> Task | None:
        self._store.release(reviewer)
        while task := self._queue.take(prefer_audit=random.random() < _AUDIT_SHARE):
            if self._reserve(task, reviewer, scenes):
                return task
        return None

    def _reserve(self, task: Task, reviewer: str, scenes: dict[str, str]) -> bool:
        """Return whether the reviewer may have the task. An audited repeat of an answered request gets that answer."""
        with self._store.transaction():
            earlier = self._earlier_answer(task, scenes)
            if earlier is None:
                return self._store.lease(task.key, reviewer)
            self._audit(task, earlier)
            return False

    def _earlier_answer(self, task: Task, scenes: dict[str, str]) -> Label | None:
        """Return the answer that the task's request already has on the page, unless it must be asked again.

        An answer from before a bundle does not count against that bundle, which may have a scene that was not on offer.
        """
        label = self._store.latest(task.key).get(task.key)
        if label is None or not still_holds(label, scenes):
            return None
        record = task.record
        if record and label.source != SKIPPED and label.time < record.time and _answered(record, label).wrong:
            same_bundle = any(one.bundle == record.bundle for one in self._store.audited_by(label))
            return label if same_bundle else None
        return label

    def _audit(self, task: Task, label: Label) -> None:
        if task.record:
            self._store.audit(label, [_answered(task.record, label)])

    def _label(self, task: Task, reply: Reply, reviewer: str, scenes: dict[str, str]) -> Label:
        given = {"id": uuid4().hex, "task": task.id, "reviewer": reviewer, "time": time.time()}
        label = task.request.model_copy(update=given)
        if reply.scenes is None:
            # Nobody has checked a skipped text for personal data.
            return label.without_text().model_copy(update={"source": SKIPPED})
        label = _edited(label, reply).masked(self._queue.catalog().redactor)
        if is_blank(label.full_text):
            raise InvalidMessage("the request is empty; keep the words that say what is wanted, or skip it")
        names = scene_names(reply.scenes, scenes, reply.new_scene is not None, reply.confirmed)
        # Each answer with a new scene describes it, so that it outlives the undoing of the first.
        described = {name: reply.new_scene or "" for name in names if name not in scenes} | self._queue.new_scenes()
        answer = {
            "scene": names[0] if names else None,
            "other_scenes": names[1:],
            "new_scenes": {name: described[name] for name in names if name in described},
        }
        return label.model_copy(update=answer)


def _may_replace(label: Label, earlier: Label) -> bool:
    """Return whether an answer takes the place of an earlier one: a skip, or the same person's that is not learned."""
    is_own = earlier.reviewer == label.reviewer and not earlier.learned
    return is_own or earlier.source == SKIPPED


def _answered(record: AuditRecord, label: Label) -> AuditRecord:
    return answered(record, None if label.source == SKIPPED else label.scenes)


def _edited(label: Label, reply: Reply) -> Label:
    """Return the label with the reviewer's text. If they changed it, its `meta` goes too, as they cannot edit that."""
    text = label.text if reply.text is None else reply.text
    subject = label.subject if reply.subject is None else reply.subject
    if (text, subject) == (label.text, label.subject):
        return label
    return label.model_copy(update={"text": text, "subject": subject or None, "meta": None})


def _as_left(task: Task | None, label: Label, records: Sequence[AuditRecord]) -> Task:
    """Return the task of an answer that was undone, with the text as the reviewer left it."""
    request = label.model_copy(update={"id": label.task})
    if task:
        return replace(task, request=request)
    return Task(request, next((record for record in records if record.id == label.task), None))


def scene_names(typed: Sequence[str], scenes: Collection[str], may_create: bool, confirmed: bool) -> tuple[str, ...]:
    """Return the names as the catalogue spells them, after checking the one that is new, if any."""
    known = {label_key(name): name for name in scenes}
    unknown = [name for name in typed if label_key(name) not in known]
    if unknown and not may_create:
        raise CatalogError(f"there is no scene {quoted(unknown[0])}")
    if unknown:
        new = scene_of(printable(unknown[0]))
        if len(unknown) > 1 or new is None or is_blank(new):
            raise CatalogError('a new scene needs one name, other than "none"')
        mistake = likely_mistake(new, known.values())
        if mistake and not confirmed:
            raise DoubtfulName(mistake.replace("`", '"'))
        known[label_key(unknown[0])] = new
    return tuple(dict.fromkeys(known[label_key(name)] for name in typed))
