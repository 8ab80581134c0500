"""The model's part of a labelling session: choosing requests, suggesting scenes and estimating progress."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import TypeVar

from redis import RedisError

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.compile.build import compile_catalog
from shunter.evaluation.evaluation_set import Outcome
from shunter.learning.active import POOL_ROWS, ActiveLearner
from shunter.learning.audit import Audit, label_choices
from shunter.learning.labelling.answers import AnswerStore, ProgressPoint, new_scenes, training_rows
from shunter.learning.labelling.items import Item, audit_item
from shunter.learning.labelling.pool import RequestPool
from shunter.learning.traffic_estimate import TrafficEstimate
from shunter.router import Router
from shunter.settings import Settings
from shunter.training.catalog_rows import FEWEST_TRAFFIC_ROWS

log = logging.getLogger(__name__)
T = TypeVar("T")

# Tasks of each kind that are kept ready, and how few may be left before more are prepared.
_READY, _LOW = 24, 6
# Few enough to read at a glance. A catalogue whose scenes all fit on the number keys shows them all.
_SUGGESTED, _NUMBER_KEYS = 6, 9


@dataclass(frozen=True, slots=True)
class Task:
    """An item with its likely scenes. They are in alphabetical order, which hides what the router would choose."""

    item: Item
    likely: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class CurrentFigures:
    """The coverage and the error of the catalogue as it is, on the labels that it has not learned."""

    coverage: float | None
    error: float | None


class Preparation:
    """Keeps tasks ready from one background thread, so that a reviewer seldom waits for the model.

    Args:
        folder: The catalogue's folder.
        settings: The settings.
        store: The answers so far.
        pool: The requests to choose from.
        audit: The audit whose sample is mixed in, if any.

    Attributes:
        catalog: The catalogue, as it was at the last update.
        estimate: The coverage and error that learning the answers would give, as of the last update.
        baseline: The same figures without learning them, once there are enough new answers to tell.
    """

    def __init__(
        self, folder: Path, settings: Settings, store: AnswerStore, pool: RequestPool, audit: Audit | None
    ) -> None:
        self.catalog = load_catalog(folder)
        self.estimate: TrafficEstimate | None = None
        self.baseline: CurrentFigures | None = None
        self._settings, self._store, self._pool, self._audit = settings, store, pool, audit
        self._thread = ThreadPoolExecutor(1, "labelling")
        self._lock = Lock()
        self._update: Future[None] | None = None
        self._learner: ActiveLearner | None = None
        self._router: Router | None = None
        self._estimated_from: list[Row] | None = None
        self._chosen: deque[Task] = deque()
        self._drawn: deque[Task] = deque()
        self._candidates: dict[str, Item] = {}
        self._handed_out: dict[str, Task] = {}

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def run(self, work: Callable[[], T]) -> T:
        """Run work that fits or loads a model on the background thread, and return its result."""
        return self._thread.submit(work).result()

    def update(self) -> Future[None]:
        """Prepare new tasks and a new estimate in the background, unless an update is already waiting to start."""
        with self._lock:
            if self._update is None or self._update.running() or self._update.done():
                self._update = self._thread.submit(self._prepare)
                self._update.add_done_callback(_log_failure)
            return self._update

    def scenes(self) -> dict[str, str]:
        """Return the description of each scene that can be chosen, including those that answers made."""
        return new_scenes(self._store.unlearned()) | label_choices(self.catalog)

    def take(self, prefer_audit: bool) -> Task | None:
        """Return the next task, waiting for an update if none is ready. None means that none is left."""
        if not (self._chosen or self._drawn):
            self.update().result()
        with self._lock:
            ready = (self._drawn or self._chosen) if prefer_audit else (self._chosen or self._drawn)
            if not ready:
                return None
            task = ready.popleft()
            self._handed_out[task.item.id] = task
        if len(ready) == _LOW:
            self.update()
        return task

    def put_back(self, task: Task) -> None:
        with self._lock:
            (self._drawn if task.item.record else self._chosen).appendleft(task)

    def find(self, item_id: str) -> Item | None:
        """Return an item by its id, even if it was handed out before a restart."""
        if task := self._handed_out.get(item_id):
            return task.item
        self.update().result()
        return self._candidates.get(item_id)

    def task_for(self, item: Item) -> Task:
        earlier = self._handed_out.get(item.id)
        return Task(item, earlier.likely) if earlier else self.run(lambda: self._tasks([item], self._labels())[0])

    def _prepare(self) -> None:
        if (catalog := load_catalog(self.catalog.folder)) != self.catalog:
            self.catalog, self._learner, self._router, self._estimated_from = catalog, None, None, None
        labels, count = self._labels(), self._store.label_count()
        grouped, sampled = self._pool.conversations(), self._sampled()
        self._candidates = {item.id: item for items in (*grouped, sampled) for item in items}
        answered, leased = self._store.answered(), self._store.leased()
        chosen = self._tasks(self._choose(grouped, labels, {*answered.values(), *leased}), labels)
        waiting = [item for item in sampled if item.id not in answered and item.request not in leased]
        drawn = self._draw(waiting, set(answered.values()), labels)
        with self._lock:
            self._chosen, self._drawn = deque(chosen), deque(drawn)
        if labels != self._estimated_from:
            self.estimate, self._estimated_from = self._model().estimate(labels, self._pool.typical()), labels
            self.baseline = self._score(labels) if len(labels) >= FEWEST_TRAFFIC_ROWS else None
            expected = self.estimate.forecast or self.estimate
            self._store.add_progress(ProgressPoint(count, expected.coverage, expected.error))

    def _score(self, labels: list[Row]) -> CurrentFigures:
        self._router = self._router or Router(compile_catalog(self.catalog, self._settings))
        decisions = self._router.decide([row.request(str(number)) for number, row in enumerate(labels)])
        outcomes = [Outcome(*pair) for pair in zip(labels, decisions, strict=True)]
        right, routed = sum(one.right for one in outcomes), sum(one.routed for one in outcomes)
        in_scope = sum(row.scene is not None for row in labels)
        return CurrentFigures(right / in_scope if in_scope else None, 1 - right / routed if routed else None)

    def _sampled(self) -> list[Item]:
        with suppress(RedisError):  # Labelling goes on with the chosen requests.
            return [audit_item(decision) for decision in self._audit.unlabelled()] if self._audit else []
        return []

    def _choose(self, grouped: list[list[Item]], labels: list[Row], taken: set[str]) -> list[Item]:
        """Return the most useful items. A conversation is chosen by its first request, and labelled to its end."""
        begun = [turns for turns in grouped if turns[0].request in taken]
        fresh = [turns for turns in grouped if turns[0].request not in taken]
        # The same requests each time, the commonest first, so that a large pool is not encoded bit by bit.
        counts = Counter(turns[0].request for turns in fresh)
        kept = set(sorted(counts, key=lambda request: (-counts[request], request))[:POOL_ROWS])
        fresh = [turns for turns in fresh if turns[0].request in kept]
        picked = self._model().pick(list(map(_first_request, fresh)), labels, _READY) if fresh else []
        items = (item for turns in (*begun, *(fresh[index] for index in picked)) for item in turns)
        return [item for item in items if item.request not in taken][:_READY]

    def _draw(self, items: list[Item], answered: set[str], labels: list[Row]) -> list[Task]:
        """Return the first items in their random order. Repeats of answered requests need no suggestions."""
        new = [index for index, item in enumerate(items) if item.request not in answered]
        tasks = dict(zip(new, self._tasks([items[index] for index in new[:_READY]], labels), strict=False))
        end = new[_READY] if len(new) > _READY else len(items)
        return [tasks.get(index) or Task(item, ()) for index, item in enumerate(items[:end])]

    def _tasks(self, items: Sequence[Item], labels: list[Row]) -> list[Task]:
        scenes = list(label_choices(self.catalog))
        if len(scenes) <= _NUMBER_KEYS or not items:
            likely = [scenes] * len(items)
        else:
            likely = self._model().suggest([_in_context(item) for item in items], labels, _SUGGESTED)
        return [Task(item, tuple(sorted(names, key=str.casefold))) for item, names in zip(items, likely, strict=True)]

    def _labels(self) -> list[Row]:
        """Return the labels for the learner, which reads each request without its conversation."""
        alone = (answer for answer in self._store.unlearned() if not answer.item.follows_up)
        return [row.model_copy(update={"conversation": None}) for row in training_rows(alone, self.catalog)]

    def _model(self) -> ActiveLearner:
        if self._learner is None:
            self._learner = ActiveLearner(self.catalog, self._settings)
        return self._learner


def _first_request(turns: Sequence[Item]) -> Row:
    """Return the first turn that does more than greet or, if there is none, the last."""
    return [item for item in turns if not item.follows_up][-1].row


def _in_context(item: Item) -> Row:
    """Return the row to suggest scenes for. A follow-up is read with the user's earlier messages."""
    said = [text for speaker, text in item.earlier if speaker == "user"]
    return item.row.model_copy(update={"text": " ".join([item.row.text, *reversed(said)]), "conversation": None})


def _log_failure(update: Future[None]) -> None:
    if not update.cancelled() and (error := update.exception()):
        log.warning(f"could not prepare more requests to label: {error}")
