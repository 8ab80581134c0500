"""`shunter learn --follow`: rounds that learn what waits, publish it if that is safe, and roll it back if not."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from redis import Redis, RedisError

from shunter.catalog.loader import load_catalog
from shunter.errors import CatalogError, ShunterError
from shunter.evaluation.remembering_chat import open_remembering_chat
from shunter.labels.provenance import uses
from shunter.labels.store import open_store
from shunter.learning.audit import Audit
from shunter.learning.auto_publish import Held, Release
from shunter.learning.learn import Lesson, learn_waiting
from shunter.learning.student import needs_student, train_student
from shunter.settings import Settings
from shunter.text import counted
from shunter.transport.audit_sample import SampledDecision
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from shunter.transport.learning_record import LearningRecord, LearningStatus, LearningStore, Round

log = logging.getLogger(__name__)

_ROUNDS_KEPT = 5
# With fewer sampled decisions, the LLM's share is mostly noise.
_FEWEST_DECISIONS = 20
# A student is trained once the sample has this many different requests, and at most once in this many seconds.
_STUDENT_REQUESTS = 1500
_STUDENT_SECONDS = 24 * 3600


class Follower:
    """Runs the rounds for one catalogue. `every` is the pause between them, in seconds."""

    def __init__(self, folder: Path, settings: Settings, redis: Redis, every: float) -> None:
        keys = Keys(settings.prefix, settings.catalog_name)
        self._folder = folder
        self._settings = settings
        self._redis = redis
        self._every = every
        self._audit = Audit(redis, settings)
        self._registry = BundleRegistry(redis, keys)
        self._store = LearningStore(redis, keys)
        self._chat = open_remembering_chat(settings)

    def follow(self) -> Iterator[Round]:
        """Yield one round after another, for ever."""
        while True:
            yield self.run_round()
            time.sleep(self._every)

    def run_round(self) -> Round:
        """Run a round and record it. One that fails, because the folder is broken or Redis is away, is logged."""
        record = None
        try:
            record = self._store.read()
            done = self._run(record)
        except (ShunterError, RedisError, OSError) as error:
            log.warning(f"this round failed, and the next will try again: {error}")
            # The error may quote a request, so it is not stored.
            done = Round(time=time.time(), outcome="failed", summary="The round failed; the learner's log says why.")
        if record:
            record.status = _with_round(record.status, done, self._every)
            with suppress(RedisError):
                self._store.write(record)
        return done

    def _run(self, record: LearningRecord) -> Round:
        self._audit.send(open_store(self._folder, self._settings))
        live = self._registry.current()
        llm_share = _llm_share(self._audit.sample.read(live)) if live else None
        release = Release(self._folder, self._settings, self._redis, record)
        over_budget = release.roll_back_if_over_budget()
        if release.unlearn_rolled_back():
            cause = "The audit found the budget broken. " if over_budget else ""
            summary = f"{cause}{release.pause()} The verdicts that it had learned are dropped."
            return Round(time=time.time(), outcome="rolled_back", summary=summary, llm_share=llm_share)

        lesson = learn_waiting(self._folder, self._settings, self._redis, self._chat, verdicts=not release.pause())
        added = lesson.revision.added if lesson else []
        labels = sum(uses(row.source).by_person for row in added)
        done = Round(time=0, outcome="unchanged", summary="", labels=labels, verdicts=len(added) - labels)
        sentences = list(_on_lesson(done, lesson))
        # A student would end a certificate.
        if not (release.pause() or release.is_certified()):
            sentences += self._train_student(record)
        try:
            version = release.publish()
        except Held as held:
            done = replace(done, outcome="held")
            sentences.append(str(held))
        else:
            if version:
                done = replace(done, outcome="published")
                sentences.append(f"Published bundle {version}.")
        return replace(done, time=time.time(), summary=" ".join(sentences), llm_share=llm_share)

    def _train_student(self, record: LearningRecord) -> list[str]:
        """Train a student if the sample is large enough and none serves it, and return a sentence on that."""
        if time.time() - record.student_checked < _STUDENT_SECONDS:
            return []
        requests = [sampled.row() for sampled in self._audit.sample.read()]
        if len({row.full_text for row in requests}) < _STUDENT_REQUESTS:
            return []
        record.student_checked = time.time()
        # If training ends the process, as a lack of memory may, the next must not try again at once.
        self._store.write(record)
        catalog = load_catalog(self._folder)
        if not needs_student(catalog, requests, self._settings):
            return []
        try:
            result = train_student(catalog, requests, "the workers' sample", self._settings)
        except CatalogError as error:
            log.info(f"no student was trained: {error}")
            return []
        if result.kept:
            return [f"Trained a student, which answers {result.answered:.0%} of held-out requests."]
        return ["Trained a student, which was not good enough to keep."]


def _llm_share(sample: Sequence[SampledDecision]) -> float | None:
    if len(sample) < _FEWEST_DECISIONS:
        return None
    return round(sum(decision.llm is not None for decision in sample) / len(sample), 4)


def _on_lesson(done: Round, lesson: Lesson | None) -> Iterator[str]:
    if done.labels or done.verdicts:
        yield f"Learned {counted(done.labels, 'label')} and {counted(done.verdicts, 'LLM verdict')}."
    else:
        yield "Learned nothing new."
    if lesson is None:
        return
    for note in lesson.revision.notes:
        log.info(note)
    yield from lesson.screening
    for candidate in lesson.trial.candidates if lesson.trial else ():
        if candidate.objection:
            yield f"Left out a batch of {counted(len(candidate.rows), 'row')}, since {candidate.objection}."


def _with_round(status: LearningStatus, done: Round, every: float) -> LearningStatus:
    """Return the status with a round added. It replaces a last round that did the same, or nothing."""
    earlier = list(status.rounds)
    learned_nothing = earlier and not (earlier[-1].labels or earlier[-1].verdicts)
    if learned_nothing and (earlier[-1].outcome == "unchanged" or earlier[-1].summary == done.summary):
        earlier.pop()
    outcomes = Counter(status.outcomes) + Counter([done.outcome])
    return LearningStatus(every=every, outcomes=dict(outcomes), rounds=(*earlier, done)[-_ROUNDS_KEPT:])
