"""Everything that the review page works with for one catalogue, opened and closed together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from redis import Redis

from shunter.catalog.model import Row
from shunter.learning.audit import Audit
from shunter.learning.labelling.answers import AnswerStore, ProgressPoint, new_scenes
from shunter.learning.labelling.learn_and_publish import Changes
from shunter.learning.labelling.pool import RequestPool
from shunter.learning.labelling.preparation import CurrentFigures, Preparation
from shunter.learning.labelling.session import LabellingSession
from shunter.learning.review_queue import review_path
from shunter.learning.traffic_estimate import TrafficEstimate
from shunter.messages import Decision, Request
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.wire import as_received


@dataclass(frozen=True, slots=True)
class Overview:
    """The catalogue's scenes with their descriptions, and how far labelling has come."""

    name: str
    max_error: float
    scenes: list[tuple[str, str]]
    new_scenes: list[str]
    labelled: int
    unlearned: int
    estimate: TrafficEstimate | None
    baseline: CurrentFigures | None
    progress: list[ProgressPoint]


@dataclass(frozen=True, slots=True)
class Trial:
    """The decision for a request that was tried, and the confidence that the gate asks for."""

    decision: Decision
    needed: float


class Workspace:
    """A labelling session with its audit and its changes.

    With `rows`, those are offered for labelling, and Redis is used only for live traffic and publishing.
    """

    def __init__(self, folder: Path, settings: Settings, redis: Redis, rows: Sequence[Row] | None) -> None:
        self._folder = folder
        self._store = AnswerStore(review_path(folder, settings, ".sqlite"))
        pool = RequestPool(folder, settings, redis, rows)
        self.audit = Audit(redis, settings)
        self._preparation = Preparation(folder, settings, self._store, pool, self.audit if rows is None else None)
        self.session = LabellingSession(self._preparation, self._store, self.audit)
        self.changes = Changes(folder, settings, self._store, pool, redis)
        self.run, self.close = self._preparation.run, self._preparation.close
        self._preparation.update()

    def overview(self) -> Overview:
        catalog, unlearned = self._preparation.catalog, self._store.unlearned()
        return Overview(
            name=self._folder.resolve().name,
            max_error=catalog.config.max_error,
            scenes=sorted(self._preparation.scenes().items(), key=lambda scene: scene[0].casefold()),
            new_scenes=list(new_scenes(unlearned)),
            labelled=self._store.label_count(),
            unlearned=sum(answer.scenes is not None for answer in unlearned),
            estimate=self._preparation.estimate,
            baseline=self._preparation.baseline,
            progress=self._store.progress(),
        )

    def learn(self, preview_id: str) -> None:
        """Save what the preview showed, and go on with the changed catalogue."""
        self.run(lambda: self.changes.learn(preview_id))
        self._preparation.update().result()

    def try_request(self, text: str) -> Trial:
        """Decide a request with the catalogue in the folder. Nothing is delivered or stored."""
        request, router = as_received(Request("trial", text)), self.run(self.changes.trial_router)
        gate = router.gate
        return Trial(
            router.decide([request])[0], gate.correction(min(gate.cutoff, 1)) if gate.correction else gate.cutoff
        )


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
