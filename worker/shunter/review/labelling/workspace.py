"""All that the review page does with one catalogue: labelling, the running estimate, Learn and Publish."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

from redis import Redis, RedisError

from shunter.catalog.files import locked
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.compile.build import compile_catalog
from shunter.compile.publishing import Published, publish_catalog
from shunter.errors import InvalidMessage, ShunterError
from shunter.evaluation.remembering_chat import open_remembering_chat
from shunter.evaluation.traffic import labelled_traffic
from shunter.labels.label import Label
from shunter.labels.store import ProgressPoint, open_store
from shunter.learning.audit import Audit
from shunter.learning.forecast import Estimate
from shunter.learning.learn import Lesson, learn
from shunter.learning.revision import ChangedMeanwhile
from shunter.llm.http_client import open_chat
from shunter.review.labelling.background import BackgroundJob
from shunter.review.labelling.publish_preview import PublishPreview, preview_publishing
from shunter.review.labelling.session import LabellingSession, Reply
from shunter.review.labelling.task_queue import TaskQueue, still_holds
from shunter.review.labelling.tasks import RequestPool, Task
from shunter.router import Router
from shunter.settings import Settings
from shunter.training.catalog_rows import FEWEST_TRAFFIC_ROWS
from shunter.transport.connection import connect

# Labels between two updates of the estimate and of the choice of requests.
_LABELS_PER_UPDATE = 10
# How often answers for the audit are sent again while Redis is away.
_RESEND_SECONDS = 2
_STALE = "something changed since you saw this; look again before you confirm"


@dataclass(frozen=True, slots=True)
class Overview:
    """The catalogue's scenes with their descriptions, and how far labelling has come.

    `finished` says that files were given and all their requests are answered. `unsent` counts the answers for the
    audit that wait for Redis. `estimate` is what Learn would give, once there are enough labels to tell.
    """

    name: str
    max_error: float
    scenes: list[tuple[str, str]]
    new_scenes: list[str]
    labelled: int
    unlearned: int
    finished: bool
    unsent: int
    estimate: Estimate | None
    progress: list[ProgressPoint]


@dataclass(frozen=True, slots=True)
class LearnPreview:
    """What Learn would do. `labels` counts the answers by scene, and `new_scenes` lists each new one's examples."""

    id: str
    labels: list[tuple[str | None, int]]
    new_scenes: dict[str, list[str]]
    estimate: Estimate | None
    notes: list[str]


class Workspace:
    """One catalogue's page. With `rows`, those are offered, and Redis is used only for live traffic and publishing.

    Attributes:
        folder: The catalogue's folder.
        audit: The audit of the live traffic.
        run: Does work that loads a model on the thread that holds the models, and returns its result.
    """

    def __init__(self, folder: Path, settings: Settings, redis: Redis, rows: Sequence[Row] | None) -> None:
        self.folder = folder
        self.audit = Audit(redis, settings)
        self._settings = settings
        self._chat = open_remembering_chat(settings)
        self._redis = redis
        self._store = open_store(folder, settings)
        self._pool = RequestPool(rows, self._store, redis, settings)
        self._queue = TaskQueue(folder, settings, self._store, self._pool)
        self._session = LabellingSession(self._queue, self._store)
        self._learning = BackgroundJob(self._update_estimate, "estimate what the labels will achieve")
        self.run = self._queue.refill.run
        self._estimate: Estimate | None = None
        self._last_lesson: tuple[list[Label], Lesson] | None = None
        self._previews: dict[str, Lesson] = {}
        self._trial_router: Router | None = None
        self._nothing_left = False
        self._redis_is_away = False
        self._closed = Event()
        self._resender = Thread(target=self._resend, name="audit", daemon=True)
        self._resender.start()
        self._update()

    def close(self) -> None:
        self._closed.set()
        self._resender.join()
        self._learning.close()
        self._queue.refill.close()
        self._send_to_audit()

    def overview(self) -> Overview:
        return Overview(
            name=self.folder.resolve().name,
            max_error=self._queue.catalog().config.max_error,
            scenes=sorted(self._queue.scenes().items(), key=lambda scene: scene[0].casefold()),
            new_scenes=list(self._queue.new_scenes()),
            labelled=self._store.answer_count(),
            unlearned=len(self._unlearned()),
            finished=self._nothing_left and not self._pool.is_live and not self._store.leased(),
            unsent=len(self._store.unsent()),
            estimate=self._estimate,
            progress=self._store.progress(),
        )

    def next_task(self, reviewer: str) -> Task | None:
        """Return the reviewer's next task, or None if none is left."""
        task = self._session.next_task(reviewer)
        self._nothing_left = task is None
        self._send_unless_away()
        return task

    def answer(self, reviewer: str, reply: Reply) -> bool:
        """Store an answer, as `LabellingSession.answer` does."""
        saved = self._session.answer(reviewer, reply)
        self._send_unless_away()
        if reply.scenes is not None and self._store.answer_count() % _LABELS_PER_UPDATE == 0:
            self._update()
        return saved

    def undo(self, reviewer: str) -> None:
        """Take back the reviewer's last answer that has not been learned."""
        self._session.undo(reviewer)
        self._send_unless_away()

    def preview_learning(self) -> LearnPreview:
        """Work out what learning the answers does, and save nothing. Raise `InvalidMessage` if there are none."""
        if not self._store.answers():
            raise InvalidMessage("there are no new labels to learn")
        lesson = self._learning.run(self._learn_answers)
        revision = lesson.revision
        notes = [note.replace("`", '"') for note in lesson.notes]
        answers = [label for label in revision.settled if label.reviewer]
        if not answers:
            raise InvalidMessage(" ".join(["there are no labels that can be learned.", *notes]))
        # Two people may look at previews at once. Once either is confirmed, the other is out of date.
        preview_id = uuid4().hex
        self._previews = dict([*self._previews.items()][-1:]) | {preview_id: lesson}
        made = [name for name in revision.catalog.by_name if name not in revision.original.by_name]
        examples = {name: [label.full_text for label in revision.examples if label.scene == name] for name in made}
        counts = Counter(label.scene for label in answers if not label.other_scenes)
        return LearnPreview(preview_id, counts.most_common(), examples, self._estimate, notes)

    def learn(self, preview_id: str) -> None:
        """Save what a preview showed. Raise `InvalidMessage` if it is out of date."""
        lesson = self._previews.pop(preview_id, None)
        if lesson is None:
            raise InvalidMessage(_STALE)
        try:
            lesson.save()
        except ChangedMeanwhile:
            self._last_lesson = None
            raise InvalidMessage(_STALE) from None
        self._queue.refill.request()

    def preview_publishing(self) -> PublishPreview:
        """Compile the catalogue, and compare it with the published bundle."""

        def compare() -> PublishPreview:
            router = Router(compile_catalog(load_catalog(self.folder), self._settings))
            return preview_publishing(router, len(self._unlearned()), self._redis, self._settings)

        return self.run(compare)

    def publish(self, version: str) -> Published | None:
        """Publish the catalogue. Raise `InvalidMessage` if it no longer compiles to the previewed `version`."""

        def publish() -> Published | None:
            with locked(self.folder):
                if compile_catalog(load_catalog(self.folder), self._settings).version != version:
                    raise InvalidMessage(_STALE)
                return publish_catalog(self.folder, self._settings)

        return self.run(publish)

    def trial_router(self) -> Router:
        """Return a router for the catalogue as it is now in its folder. Call it through `run`."""
        bundle = compile_catalog(load_catalog(self.folder), self._settings)
        if self._trial_router is None or self._trial_router.version != bundle.version:
            self._trial_router = Router(bundle, open_chat(self._settings))
        return self._trial_router

    def _unlearned(self) -> list[Label]:
        scenes = self._queue.scenes()
        return [label for label in self._store.answers() if still_holds(label, scenes)]

    def _update(self) -> None:
        self._queue.refill.request()
        self._learning.request()

    def _update_estimate(self) -> None:
        if len(self._store.answers()) + len(labelled_traffic(self._queue.catalog())) >= FEWEST_TRAFFIC_ROWS:
            self._learn_answers()

    def _learn_answers(self) -> Lesson:
        """Return what Learn would do now, and make its figures the running estimate."""
        count = self._store.answer_count()
        answers = self._store.answers()
        if self._last_lesson:
            answered, lesson = self._last_lesson
            if answered == answers and lesson.revision.original == self._queue.catalog():
                return lesson
        lesson = learn(self.folder, answers, self._settings, self.run(self._pool.typical), chat=self._chat)
        self._last_lesson = answers, lesson
        expected = lesson.expected
        self._estimate = expected if expected and expected.rows >= FEWEST_TRAFFIC_ROWS else None
        if self._estimate:
            self._store.add_progress(ProgressPoint(count, self._estimate.coverage, self._estimate.error))
        return lesson

    def _send_unless_away(self) -> None:
        if not self._redis_is_away:
            self._send_to_audit()

    def _send_to_audit(self) -> None:
        try:
            self.audit.send(self._store)
        except RedisError:
            self._redis_is_away = True
        else:
            self._redis_is_away = False

    def _resend(self) -> None:
        while not self._closed.wait(_RESEND_SECONDS):
            # The next answer reports a store that cannot be used.
            with suppress(ShunterError):
                self._send_to_audit()


@contextmanager
def open_workspace(folder: Path, settings: Settings, rows: Sequence[Row] | None) -> Iterator[Workspace]:
    """Open a workspace and start preparing its tasks. Without `rows`, raise `RedisError` if Redis is away."""
    with connect(settings, retries=1) as redis:
        if rows is None:
            redis.ping()
        workspace = Workspace(folder, settings, redis, rows)
        try:
            yield workspace
        finally:
            workspace.close()
