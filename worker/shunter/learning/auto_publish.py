"""Putting what was learned into service without a person: when a bundle may go live, and when it comes out again."""

import time
from pathlib import Path
from typing import Any

from redis import Redis

from shunter.bundle.cache import BundleCache
from shunter.catalog.files import locked
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.compile.build import compile_catalog
from shunter.compile.publishing import announce, last_edit
from shunter.evaluation.traffic import labelled_traffic
from shunter.layers.gate import Gate
from shunter.learning.learn import judge_of
from shunter.learning.revision import newest_verdict, unlearn_verdicts
from shunter.router import Router
from shunter.router.cascade import load_gate
from shunter.settings import Settings
from shunter.training.catalog_rows import FEWEST_TRAFFIC_ROWS, traffic_rows
from shunter.transport.audit_labels import AuditLabels
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from shunter.transport.learning_record import LearningRecord, LearningStore

# An audit that has had no new label for this long is given up, as is one that has had this long in all.
_AUDIT_IDLE_SECONDS = 24 * 3600
_AUDIT_LONGEST_SECONDS = 14 * 24 * 3600
# The parts of a scene that only teach, so that an edit of them can be checked on labels and traffic.
_TEACHING = {"description", "examples", "generated"}


class Held(Exception):
    """The folder may not go live yet. The message says why, and what would end that."""


class Release:
    """Publishes and rolls back one catalogue for one round. It keeps what it must remember in `record`."""

    def __init__(self, folder: Path, settings: Settings, redis: Redis, record: LearningRecord) -> None:
        self._folder = folder
        self._settings = settings
        self._redis = redis
        self._record = record
        self._keys = Keys(settings.prefix, settings.catalog_name)
        self._registry = BundleRegistry(redis, self._keys)
        self._audits = AuditLabels(redis, self._keys)
        if record.live_verdict is None:
            record.live_verdict = newest_verdict(load_catalog(folder))

    def roll_back_if_over_budget(self) -> str | None:
        """Return the live bundle after rolling it back, if the loop published it and its audit has turned.

        It stays if the bundle before it was over budget too, since only labels can help then.
        """
        live = self._registry.current()
        earlier = self._registry.earlier()
        if live is None or live not in self._record.published or not earlier:
            return None
        if not self._is_over_budget(live) or self._is_over_budget(earlier[0]):
            return None
        # The folder comes first, so that a worker that starts meanwhile cannot publish the same rows again.
        unlearn_verdicts(self._folder, self._record.published[live])
        self._registry.rollback(live)
        return live

    def unlearn_rolled_back(self) -> bool:
        """Take the verdicts of the loop's bundles that were rolled back out of the folder. Return whether any was."""
        record = self._record
        abandoned = self._registry.abandoned()
        kept = (self._registry.current(), *self._registry.earlier())
        gone = [version for version in record.published if version not in kept]
        was_rolled_back = abandoned in gone
        if was_rolled_back:
            record.live_verdict = record.published[gone[0]]
            unlearn_verdicts(self._folder, record.live_verdict)
            record.undone = abandoned
            record.labels_when_undone = len(labelled_traffic(load_catalog(self._folder)))
        for version in gone:
            del record.published[version]
        return was_rolled_back

    def pause(self) -> str | None:
        """Return why nothing may be published after a rollback, or None if there was none or it is made up for."""
        abandoned = self._registry.abandoned()
        if abandoned is None:
            return None
        if abandoned != self._record.undone:
            return f"Bundle {abandoned} was rolled back, so nothing goes live until `shunter publish`."
        needed = self._record.labels_when_undone + FEWEST_TRAFFIC_ROWS
        missing = needed - len(labelled_traffic(load_catalog(self._folder)))
        if missing <= 0:
            return None
        return (
            f"Bundle {abandoned} was rolled back, so nothing goes live until {missing} more requests are labelled, "
            "or until `shunter publish`."
        )

    def is_certified(self) -> bool:
        """Return whether calibration or the audit has certified the live bundle."""
        live = self._registry.current()
        if live is None:
            return False
        audit = self._audits.summary(live)
        return self._gate(live).status == "certified" or (audit is not None and audit.status == "certified")

    def publish(self) -> str | None:
        """Publish the folder and return its version, or None if it is live already. Raises Held."""
        record = self._record
        live = self._registry.current()
        if live is None:
            raise Held("No bundle is published; publish the first with `shunter publish`.")
        is_audited = self._is_being_audited(live)
        with locked(self._folder):
            edited = last_edit(self._folder)
            catalog = load_catalog(self._folder)
        pause = self.pause()
        if pause:
            raise Held(pause)
        if (live, edited) == record.last_live:
            return None
        bundle = compile_catalog(catalog, self._settings)
        if bundle.version != live:
            if is_audited and not self._doubles_the_labels(catalog, live):
                raise Held("A new bundle would start the audit again, so it waits for the audit's verdict.")
            self._check_edits(catalog, live)
            router = Router(bundle)
            router.warm_up()
            self._make_room(live)
            record.published[bundle.version] = record.live_verdict or ""
            # A crash must not leave a bundle live that the loop does not know as its own.
            LearningStore(self._redis, self._keys).write(record)
            if self._registry.succeed(live, bundle) != bundle.version:
                raise Held("Someone else published or rolled back meanwhile.")
            announce(router.catalog, self._redis, self._settings)
        record.last_live = bundle.version, edited
        record.live_verdict = newest_verdict(catalog)
        return None if bundle.version == live else bundle.version

    def _is_over_budget(self, version: str) -> bool:
        audit = self._audits.summary(version)
        return audit is not None and (audit.status == "over_budget" or bool(audit.scenes_over_budget))

    def _is_being_audited(self, live: str) -> bool:
        """Return whether people are labelling the live bundle's decisions, and have not reached a verdict."""
        audit = self._audits.summary(live)
        if audit is None or audit.status in ("certified", "over_budget"):
            return False
        now = time.time()
        progress = live, len(self._audits.records(live)) + audit.labelled
        if progress != self._record.audited:
            self._record.audited = progress
            self._record.audit_grew = now
        is_idle = now - self._record.audit_grew > _AUDIT_IDLE_SECONDS
        return not is_idle and now - (self._registry.switched() or now) < _AUDIT_LONGEST_SECONDS

    def _doubles_the_labels(self, catalog: Catalog, live: str) -> bool:
        """Return whether so many labels are new that they may end an audit. Each audit is then longer than the last."""
        return len(traffic_rows(catalog)) >= max(2 * self._gate(live).labelled_rows, FEWEST_TRAFFIC_ROWS)

    def _gate(self, version: str) -> Gate:
        cache = BundleCache(self._settings.home / "bundles", self._settings.cache_mb)
        return load_gate(self._registry.fetch(version, cache), None)

    def _check_edits(self, catalog: Catalog, version: str) -> None:
        """Raise Held unless people's edits only add scenes or teach, and pass the trial that verdicts do."""
        live = self._registry.catalog(version)
        unedited = live.model_copy(update={"folder": catalog.folder, "learned": catalog.learned})
        if unedited.model_dump() == catalog.model_dump():
            return
        # It may have been published from newer files than these, which must not be overwritten.
        if version != self._record.last_live[0]:
            raise Held("The folder differs from the bundle that someone published, so it waits for `shunter publish`.")
        objection: str | None = "it changes more than descriptions and examples"
        if _untaught(catalog, live) == _untaught(live, live):
            sample = AuditSample(self._redis, self._settings).openings()
            judge = judge_of(unedited, labelled_traffic(catalog), sample, self._settings)
            before = judge.score(unedited)
            after = judge.score(catalog)
            objection = judge.loss(after, before) or judge.moves(after, before)
        if objection:
            raise Held(f"An edit to the folder waits for `shunter publish`, since {objection}.")

    def _make_room(self, live: str) -> None:
        """Drop the loop's bundles other than the live one, so that people's stay in the history."""
        for version in self._record.published.keys() - {live}:
            self._registry.drop(version)
            del self._record.published[version]


def _untaught(catalog: Catalog, live: Catalog) -> list[Any]:
    """Return the settings, and all that does not merely teach in the scenes that the live catalogue has."""
    scenes = {scene.name: scene.model_dump(exclude=_TEACHING) for scene in catalog.scenes if scene.name in live.by_name}
    return [catalog.config.model_dump(), scenes]
