"""People's answers and the figures after them, in an SQLite file that several processes can share."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from shunter.catalog.model import Catalog, Row
from shunter.errors import ShunterError
from shunter.learning.labelling.items import Item
from shunter.messages import from_json, to_json

FORMAT = 1
# A request that was shown to someone who has walked away is offered to others after this long.
_LEASE_SECONDS = 300
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS answers (
    id TEXT PRIMARY KEY, request TEXT, reviewer TEXT, answer BLOB, learned INTEGER DEFAULT 0, audited INTEGER
);
CREATE INDEX IF NOT EXISTS answers_by_request ON answers (request);
CREATE TABLE IF NOT EXISTS leases (reviewer TEXT PRIMARY KEY, request TEXT UNIQUE, expires REAL);
CREATE TABLE IF NOT EXISTS progress (labels INTEGER PRIMARY KEY, coverage REAL, error REAL);
PRAGMA user_version = {FORMAT};
"""


@dataclass(frozen=True, slots=True)
class Answer:
    """An item, with its text as the reviewer left it, and the scenes that own it: None if it was skipped.

    `new_scene` is the description of the scene, if that is not in the catalogue yet.
    """

    item: Item
    scenes: tuple[str, ...] | None
    new_scene: str | None = None


@dataclass(frozen=True, slots=True)
class ProgressPoint:
    """The coverage and the error that were estimated after a number of labels."""

    labels: int
    coverage: float | None
    error: float | None


class AnswerStore:
    """Each change is on disk when its method returns. An answer without a reviewer was copied to a repeated request."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._transaction() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise ShunterError(f"{path} was written by a later release; upgrade Shunter to read it")
            database.executescript(_SCHEMA)

    def lease(self, request: str, reviewer: str) -> bool:
        """Reserve a request for a reviewer, in place of their last. Return False if someone else has it."""
        now = time.time()
        with self._transaction() as database:
            database.execute("DELETE FROM leases WHERE expires < ? OR reviewer = ?", (now, reviewer))
            lease = (reviewer, request, now + _LEASE_SECONDS)
            return bool(database.execute("INSERT OR IGNORE INTO leases VALUES (?, ?, ?)", lease).rowcount)

    def release(self, reviewer: str) -> None:
        self._for_each("DELETE FROM leases WHERE reviewer = ?", [reviewer])

    def leased(self) -> set[str]:
        """Return the requests that reviewers have in front of them."""
        with self._transaction() as database:
            found = database.execute("SELECT request FROM leases WHERE expires >= ?", (time.time(),))
            return {request for (request,) in found}

    def save(self, answer: Answer, reviewer: str | None) -> None:
        item = answer.item
        with self._transaction() as database:
            values = (item.id, item.request, reviewer, to_json(answer), item.record is None)
            database.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, 0, ?)", values)
            database.execute("DELETE FROM leases WHERE request = ?", (item.request,))

    def delete(self, ids: Iterable[str]) -> None:
        self._for_each("DELETE FROM answers WHERE id = ?", ids)

    def all(self) -> list[Answer]:
        return self._select("TRUE")

    def for_request(self, request: str) -> list[Answer]:
        """Return the answer to a request and its copies."""
        return self._select("request = ?", request)

    def last(self, reviewer: str) -> Answer | None:
        """Return the reviewer's latest answer that has not been learned."""
        latest = self._select("rowid = (SELECT max(rowid) FROM answers WHERE reviewer = ? AND NOT learned)", reviewer)
        return latest[0] if latest else None

    def unlearned(self) -> list[Answer]:
        """Return people's answers that the catalogue does not have yet, oldest first."""
        return self._select("reviewer IS NOT NULL AND NOT learned")

    def mark_learned(self, answers: Iterable[Answer]) -> None:
        """Mark answers as learned, and drop their texts, which the catalogue now has."""
        values = [(to_json(replace(one, item=one.item.without_text())), one.item.id) for one in answers]
        with self._transaction() as database:
            database.executemany("UPDATE answers SET learned = 1, answer = ? WHERE id = ?", values)

    def unaudited(self) -> list[Answer]:
        """Return the answers for the audit that have not reached Redis."""
        return self._select("NOT audited")

    def mark_audited(self, ids: Iterable[str]) -> None:
        self._for_each("UPDATE answers SET audited = 1 WHERE id = ?", ids)

    def answered(self) -> dict[str, str]:
        """Return the `request` of each answered item, by its id."""
        with self._transaction() as database:
            return dict(database.execute("SELECT id, request FROM answers"))

    def label_count(self) -> int:
        """Return how many requests people have labelled. Skips do not count."""
        labelled = "reviewer IS NOT NULL AND json_type(CAST(answer AS TEXT), '$.scenes') = 'array'"
        with self._transaction() as database:
            return int(database.execute(f"SELECT count(*) FROM answers WHERE {labelled}").fetchone()[0])

    def add_progress(self, point: ProgressPoint) -> None:
        """Record a point, and drop any after more labels, which have since been undone."""
        with self._transaction() as database:
            database.execute("DELETE FROM progress WHERE labels >= ?", (point.labels,))
            database.execute("INSERT INTO progress VALUES (?, ?, ?)", (point.labels, point.coverage, point.error))

    def progress(self) -> list[ProgressPoint]:
        with self._transaction() as database:
            return [ProgressPoint(*point) for point in database.execute("SELECT * FROM progress ORDER BY labels")]

    def _select(self, condition: str, *values: str) -> list[Answer]:
        with self._transaction() as database:
            found = database.execute(f"SELECT answer FROM answers WHERE {condition} ORDER BY rowid", values)
            return [from_json(Answer, answer, str(self._path)) for (answer,) in found]

    def _for_each(self, statement: str, ids: Iterable[str]) -> None:
        with self._transaction() as database:
            database.executemany(statement, [(one,) for one in ids])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                # Overwrite what is deleted, since a text may have been undone to edit out personal data.
                database.execute("PRAGMA secure_delete = ON")
                yield database
        except sqlite3.DatabaseError as error:
            raise ShunterError(f"cannot use {self._path}, which holds the review page's answers: {error}") from None


def new_scenes(answers: Iterable[Answer]) -> dict[str, str]:
    """Return the description of each scene that these answers made."""
    return {one.scenes[0]: one.new_scene for one in answers if one.scenes and one.new_scene is not None}


def training_rows(answers: Iterable[Answer], catalog: Catalog) -> list[Row]:
    """Return the answers that can train this catalogue, with each conversation's turns in order.

    Leave out answers with several scenes or an unknown one, and any turn after a turn that is left out or missing.
    """
    rows = []
    turns: Counter[str | None] = Counter()
    for answer in sorted(answers, key=lambda answer: answer.item.turn):
        item, scenes = answer.item, answer.scenes
        conversation = None if item.record else item.row.conversation
        if scenes is None or len(scenes) > 1 or not set(scenes) <= set(catalog.by_name):
            continue
        if item.turn == turns[conversation]:
            turns[conversation] += conversation is not None
            scene = scenes[0] if scenes else None
            rows.append(item.row.model_copy(update={"scene": scene, "conversation": conversation}))
    return rows
