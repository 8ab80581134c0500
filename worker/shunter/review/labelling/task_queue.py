"""Keeping tasks ready for the page: choosing the useful requests, drawing the audit's, and suggesting scenes."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Row
from shunter.labels.label import Label
from shunter.labels.store import LabelStore
from shunter.learning.audit import label_choices
from shunter.learning.picking import POOL_ROWS, Picker
from shunter.review.labelling.background import BackgroundJob
from shunter.review.labelling.tasks import RequestPool, Task
from shunter.settings import Settings

# Tasks of each kind that are kept ready, and how few may be left before more are prepared.
_READY = 24
_LOW = 6
# Few enough to read at a glance. A catalogue whose scenes all fit on the number keys shows them all.
_SUGGESTED = 6
_NUMBER_KEYS = 9
_CATALOG_SUFFIXES = (".yaml", ".yml", ".jsonl")


class TaskQueue:
    """Prepares tasks on one background thread, `refill`. Threads may share it."""

    def __init__(self, folder: Path, settings: Settings, store: LabelStore, pool: RequestPool) -> None:
        self.refill = BackgroundJob(self._refill, "prepare more requests to label")
        self._folder = folder
        self._settings = settings
        self._store = store
        self._pool = pool
        self._lock = Lock()
        self._edited = _edit_times(folder)
        self._catalog = load_catalog(folder)
        self._picker: Picker | None = None
        self._picker_catalog: Catalog | None = None
        self._chosen: deque[Task] = deque()
        self._drawn: deque[Task] = deque()
        self._offered: dict[str, Task] = {}

    def catalog(self) -> Catalog:
        """Return the catalogue as it is in its folder now."""
        edited = _edit_times(self._folder)
        with self._lock:
            if edited != self._edited:
                catalog = load_catalog(self._folder)
                if catalog.by_name.keys() != self._catalog.by_name.keys():
                    self._chosen.clear()
                    self._drawn.clear()
                self._catalog = catalog
                self._edited = edited
            return self._catalog

    def scenes(self) -> dict[str, str]:
        """Return the description of each scene that can be chosen, including those that answers will make."""
        return self.new_scenes() | label_choices(self.catalog())

    def new_scenes(self) -> dict[str, str]:
        """Return the description of each scene that the waiting answers will make."""
        existing = self.catalog().by_name
        described = (pair for label in self._store.answers() for pair in label.new_scenes.items())
        return {name: description for name, description in described if name not in existing}

    def take(self, prefer_audit: bool) -> Task | None:
        """Return the next task, waiting for a refill if none is ready. None means that none is left."""
        if not (self._chosen or self._drawn):
            self.refill.request().result()
        with self._lock:
            ready = self._drawn if self._drawn and (prefer_audit or not self._chosen) else self._chosen
            if not ready:
                return None
            task = ready.popleft()
            self._offered[task.id] = task
        if len(ready) == _LOW:
            self.refill.request()
        return task

    def put_back(self, task: Task) -> None:
        with self._lock:
            ready = self._drawn if task.record else self._chosen
            ready.appendleft(task)

    def find(self, task_id: str) -> Task | None:
        """Return a task by its id, even if it was handed out before a restart."""
        if task_id in self._offered:
            return self._offered[task_id]
        self.refill.request().result()
        everything = (task for tasks in (*self._pool.conversations, self._pool.drawn) for task in tasks)
        return next((task for task in everything if task.id == task_id), None)

    def with_suggestions(self, task: Task) -> Task:
        """Return the task with its likely scenes, which are worked out again if one of them is gone."""
        if task.likely and self.scenes().keys() >= set(task.likely):
            return task
        return self.refill.run(lambda: self._suggest([task], self._labels())[0])

    def _refill(self) -> None:
        self._pool.refresh(self.catalog())
        labels = self._labels()
        latest = self._store.latest()
        scenes = self.scenes()
        leased = self._store.leased()
        answered = {key for key, label in latest.items() if still_holds(label, scenes)}
        chosen = self._suggest(self._choose(labels, answered | leased), labels)
        done = self._store.audited_ids()
        waiting = [task for task in self._pool.drawn if task.id not in done and task.key not in leased]
        drawn = self._draw(waiting, answered, labels)
        with self._lock:
            self._chosen = deque(chosen)
            self._drawn = deque(drawn)

    def _choose(self, labels: list[Row], taken: set[str]) -> list[Task]:
        """Return the most useful tasks. A conversation is chosen by its first request, and labelled to its end."""
        picker = self._current_picker()
        begun = [turns for turns in self._pool.conversations if turns[0].key in taken]
        fresh = [turns for turns in self._pool.conversations if turns[0].key not in taken]
        fresh = [turns for turns in fresh if not picker.knows(_first_request(turns))]
        # The same requests each time, the commonest first, so that a large pool is not encoded bit by bit.
        counts = Counter(turns[0].key for turns in fresh)
        kept = set(sorted(counts, key=lambda key: (-counts[key], key))[:POOL_ROWS])
        fresh = [turns for turns in fresh if turns[0].key in kept]
        picked = [fresh[index] for index in picker.pick(list(map(_first_request, fresh)), labels, _READY)]
        return [task for turns in (*begun, *picked) for task in turns if task.key not in taken][:_READY]

    def _draw(self, tasks: list[Task], answered: set[str], labels: list[Row]) -> list[Task]:
        """Return the first tasks in their random order. Repeats of answered requests need no suggestions."""
        new = [index for index, task in enumerate(tasks) if task.key not in answered]
        suggested = dict(zip(new, self._suggest([tasks[index] for index in new[:_READY]], labels), strict=False))
        end = new[_READY] if len(new) > _READY else len(tasks)
        return [suggested.get(index, task) for index, task in enumerate(tasks[:end])]

    def _suggest(self, tasks: Sequence[Task], labels: list[Row]) -> list[Task]:
        scenes = list(label_choices(self.catalog()))
        likely = [scenes] * len(tasks)
        if len(scenes) > _NUMBER_KEYS:
            likely = self._current_picker().suggest(list(map(_in_context, tasks)), labels, _SUGGESTED)
        ordered = (tuple(sorted(names, key=str.casefold)) for names in likely)
        return [replace(task, likely=names) for task, names in zip(tasks, ordered, strict=True)]

    def _labels(self) -> list[Row]:
        """Return the answers that mean something without their conversation, which is how the picker reads them."""
        follow_ups = {task.key for turns in self._pool.conversations for task in turns if task.follows_up}
        teaching = (label for label in self._store.answers() if label.uses.teaches and not label.other_scenes)
        alone = (label for label in teaching if label.key not in follow_ups)
        return [label.row().model_copy(update={"conversation": None}) for label in alone]

    def _current_picker(self) -> Picker:
        catalog = self.catalog()
        if self._picker is None or self._picker_catalog is not catalog:
            self._picker = Picker(catalog, self._settings)
            self._picker_catalog = catalog
        return self._picker


def still_holds(label: Label, scenes: Collection[str]) -> bool:
    """Return whether an answer from the page can be used. After one of its scenes is renamed, it is asked again."""
    return label.reviewer is not None and all(scene in scenes for scene in label.scenes)


def _edit_times(folder: Path) -> dict[Path, tuple[int, int]]:
    files = (*folder.glob("*"), *folder.glob("scenes/**/*"))
    paths = (path for path in files if path.suffix.lower() in _CATALOG_SUFFIXES)
    stats = {path: path.stat() for path in paths if path.exists()}
    return {path: (stat.st_mtime_ns, stat.st_size) for path, stat in stats.items()}


def _first_request(turns: Sequence[Task]) -> Row:
    """Return the first turn that does more than greet or, if there is none, the last."""
    return [task for task in turns if not task.follows_up][-1].request


def _in_context(task: Task) -> Row:
    """Return the row to suggest scenes for. A follow-up is read with the user's earlier messages."""
    said = [text for speaker, text in task.earlier if speaker == "user"]
    return Row(text=" ".join([task.request.text, *reversed(said)]), scene=None, subject=task.request.subject)
