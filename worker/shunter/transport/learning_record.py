"""What `shunter learn --follow` has done for a catalogue, in Redis, for a restart and for `status`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from redis import Redis

from shunter.messages import from_json, to_json
from shunter.transport.keys import Keys

# The record goes once no round has run for this long.
_KEEP_SECONDS = 30 * 24 * 3600

RoundOutcome = Literal["published", "unchanged", "held", "rolled_back", "failed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Round:
    """One round. It holds no request's text.

    Args:
        time: When it ended, as a Unix time.
        outcome: What became of the live bundle.
        summary: What it did, and why, in sentences.
        labels: How many of people's labels it learned.
        verdicts: How many of the LLM's verdicts it learned.
        llm_share: The share of the live bundle's sampled decisions for which the LLM was asked, when it began.
    """

    time: float
    outcome: RoundOutcome
    summary: str
    labels: int = 0
    verdicts: int = 0
    llm_share: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class LearningStatus:
    """The seconds between rounds, the number of rounds with each outcome, and the latest rounds, oldest first."""

    every: float = 0.0
    outcomes: dict[RoundOutcome, int] = field(default_factory=dict, hash=False)
    rounds: tuple[Round, ...] = ()


@dataclass(slots=True, kw_only=True)
class LearningRecord:
    """All that the loop remembers.

    Args:
        v: The version of this format.
        status: What `shunter status` shows.
        published: The bundles that it published and that Redis still keeps, oldest first. Each has the key of the
            newest verdict of the bundle before it, which is where a rollback takes the learned rows back to.
        live_verdict: The key of the newest verdict that is known to be live.
        last_live: The bundle that the folder last compiled to while it was live, and when the folder had been edited.
        undone: The last of its bundles that was rolled back.
        labels_when_undone: How many rows of labelled traffic the catalogue had then.
        audited: The live bundle, and how many records its audit had when the loop last looked.
        audit_grew: When that number last changed.
        student_checked: When it last trained a student, or found that none was needed.
    """

    v: Literal[1] = 1
    status: LearningStatus = field(default_factory=LearningStatus)
    published: dict[str, str] = field(default_factory=dict)
    live_verdict: str | None = None
    last_live: tuple[str, float] = ("", 0.0)
    undone: str | None = None
    labels_when_undone: int = 0
    audited: tuple[str, int] = ("", 0)
    audit_grew: float = 0.0
    student_checked: float = 0.0


class LearningStore:
    """Reads and writes one catalogue's record."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._key = keys.catalog_key("learning", "1")

    def read(self) -> LearningRecord:
        stored = self._redis.get(self._key)
        return from_json(LearningRecord, stored, "learning record") if stored else LearningRecord()

    def status(self) -> LearningStatus | None:
        """Return the status, or None if no round has run lately."""
        status = self.read().status
        return status if status.rounds else None

    def write(self, record: LearningRecord) -> None:
        self._redis.set(self._key, to_json(record), ex=_KEEP_SECONDS)
