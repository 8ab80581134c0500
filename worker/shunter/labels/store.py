"""The store of what waits on this machine: requests under review, picks, and answers that are not learned yet.

It is an SQLite file under SHUNTER_HOME, since raw traffic does not belong in a catalogue's folder, which people
commit. Processes and threads can share it, and each change is on disk when its method returns.
"""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shunter.bundle.parts import digest
from shunter.errors import ShunterError
from shunter.labels.key import key_of, request_key
from shunter.labels.label import Label
from shunter.labels.provenance import SKIPPED
from shunter.messages import adapter, from_json, to_json
from shunter.migrations import page_answers, picks, review_queue
from shunter.settings import Settings
from shunter.transport.audit_labels import AuditRecord

FORMAT = 2
# A request that was shown to someone who has walked away is offered to others after this long.
_LEASE_SECONDS = 300
_SCHEMA = Path(__file__).with_suffix(".sql")
_SUFFIX = ".sqlite"
_OLDER_FILES = {review_queue.SUFFIX: review_queue.upgrade, picks.SUFFIX: picks.upgrade}


@dataclass(frozen=True, slots=True)
class ProgressPoint:
    """The coverage and the error that were estimated after a number of labels."""

    labels: int
    coverage: float | None
    error: float | None


def store_path(folder: Path, settings: Settings) -> Path:
    """Return the path of a catalogue's store. A folder that is published under several names has one for each."""
    return settings.home / "review" / f"{digest(bytes(folder.resolve()))[:16]}{_name_part(settings)}{_SUFFIX}"


def open_store(folder: Path, settings: Settings) -> "LabelStore":
    """Return the store of the catalogue in `folder`, which is created if it does not exist."""
    return LabelStore(store_path(folder, settings))


def all_stores(settings: Settings) -> list["LabelStore"]:
    """Return the stores of the catalogue that the settings name, whatever its folder."""
    files = (settings.home / "review").glob(f"{'?' * 16}{_name_part(settings)}.*")
    paths = {path.with_name(path.name.partition(".")[0] + _SUFFIX) for path in files}
    return [LabelStore(path) for path in sorted(paths)]


def _name_part(settings: Settings) -> str:
    return f"-{digest(settings.catalog_name.encode())[:16]}" if settings.catalog_name else ""


class LabelStore:
    """One catalogue's labels. Of a learned label it keeps the key and the answer, so that no older one replaces it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open = threading.local()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.transaction():
            imported = self._upgrade()
            self._run("DELETE FROM labels WHERE expires < ?", time.time())
        for older in imported:
            older.unlink(missing_ok=True)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Make the calls in the block one change, during which other writers wait. A thread may nest it."""
        database = getattr(self._open, "database", None)
        if database:
            yield database
            return
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                # Overwrite what is deleted, since a text may have been undone to edit out personal data.
                database.execute("PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE")
                self._open.database = database
                yield database
        except sqlite3.DatabaseError as error:
            raise ShunterError(f"cannot use {self._path}, which holds the labels that wait: {error}") from None
        finally:
            self._open.database = None

    def put(self, labels: Iterable[Label]) -> None:
        """Store labels in place of any with the same id."""
        with self.transaction():
            for label in labels:
                columns = (label.id, label.key, label.source, label.reviewer, label.learned, label.time, label.expires)
                self._run("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *columns, to_json(label))

    def delete(self, labels: Iterable[Label]) -> None:
        with self.transaction():
            for label in labels:
                self._run("DELETE FROM labels WHERE id = ?", label.id)

    def mark_learned(self, labels: Iterable[Label]) -> None:
        """Keep only the keys and answers of those labels that people gave, and delete the others."""
        with self.transaction():
            for label in labels:
                self.delete([label])
                key = key_of(label)
                is_outdated = any(one.time > label.time for one in self._select("id = ?", key))
                # The page counts its answers, so each of those keeps its own entry.
                if label.reviewer or (label.uses.by_person and not is_outdated):
                    kept = {"id": label.id if label.reviewer else key, "key": key, "learned": True}
                    self.put([label.without_text().model_copy(update=kept)])

    def all(self) -> list[Label]:
        """Return every label that has not expired, oldest first."""
        return self._select("TRUE")

    def waiting(self) -> list[Label]:
        """Return the requests and answers that are not learned, oldest first."""
        return self._select("NOT learned AND source != ?", SKIPPED)

    def with_source(self, source: str) -> list[Label]:
        return self._select("source = ?", source)

    def answers(self) -> list[Label]:
        """Return the page's answers that are not learned, oldest first. Skips are not among them."""
        return self._select("reviewer IS NOT NULL AND NOT learned AND source != ?", SKIPPED)

    def answer_count(self) -> int:
        """Return how many requests have been answered on the page, whether or not they are learned."""
        query = "SELECT count(DISTINCT key) FROM labels WHERE reviewer IS NOT NULL AND source != ?"
        [(count,)] = self._run(query, SKIPPED)
        return int(count)

    def last_by(self, reviewer: str) -> Label | None:
        """Return the reviewer's latest answer or skip that is not learned."""
        own = self._select("reviewer = ? AND NOT learned", reviewer)
        return own[-1] if own else None

    def latest(self, key: str | None = None) -> dict[str, Label]:
        """Return, by key, the latest label that is from the page or is learned: for every request, or for one."""
        known = "(reviewer IS NOT NULL OR learned)"
        found = self._select(f"{known} AND key = ?", key) if key else self._select(known)
        return {label.key: label for label in found}

    def learned_times(self) -> dict[str, float]:
        """Return, by key, when the latest of a request's learned labels was given."""
        return dict(self._run("SELECT key, max(time) FROM labels WHERE learned GROUP BY key"))

    def audit(self, label: Label, records: Iterable[AuditRecord]) -> None:
        """Store what a label says of sampled decisions, to be sent to Redis."""
        with self.transaction():
            for record in records:
                self._run("REPLACE INTO audited VALUES (?, ?, FALSE, ?)", record.id, label.id, to_json(record))

    def audited_by(self, label: Label) -> list[AuditRecord]:
        return self._records("label = ?", label.id)

    def audited_ids(self) -> set[str]:
        """Return the ids of the sampled decisions that a label answers."""
        return {id for (id,) in self._run("SELECT audited.id FROM audited JOIN labels ON labels.id = audited.label")}

    def unsent(self) -> list[AuditRecord]:
        """Return the audit records that have not reached Redis."""
        return self._records("NOT sent")

    def mark_sent(self, records: Iterable[AuditRecord]) -> None:
        """Note that Redis has these records. One that has changed meanwhile stays unsent."""
        with self.transaction():
            for record in set(records) & set(self.unsent()):
                self._run("UPDATE audited SET sent = TRUE WHERE id = ?", record.id)

    def lease(self, key: str, reviewer: str) -> bool:
        """Reserve a request for a reviewer, in place of their last. Return False if someone else has it."""
        now = time.time()
        with self.transaction() as database:
            database.execute("DELETE FROM leases WHERE expires < ? OR reviewer = ?", (now, reviewer))
            lease = (reviewer, key, now + _LEASE_SECONDS)
            return bool(database.execute("INSERT OR IGNORE INTO leases VALUES (?, ?, ?)", lease).rowcount)

    def release(self, reviewer: str) -> None:
        self._run("DELETE FROM leases WHERE reviewer = ?", reviewer)

    def leased(self) -> set[str]:
        """Return the keys of the requests that reviewers have in front of them."""
        return {key for (key,) in self._run("SELECT request FROM leases WHERE expires >= ?", time.time())}

    def add_progress(self, point: ProgressPoint) -> None:
        """Record a point, and drop any after more labels, which have since been undone."""
        with self.transaction():
            self._run("DELETE FROM progress WHERE labels >= ?", point.labels)
            self._run("INSERT INTO progress VALUES (?, ?, ?)", point.labels, point.coverage, point.error)

    def progress(self) -> list[ProgressPoint]:
        return [ProgressPoint(*point) for point in self._run("SELECT * FROM progress ORDER BY labels")]

    def _upgrade(self) -> list[Path]:
        """Create the tables, and take in what earlier releases stored. Return the files that this replaces."""
        [(version,)] = self._run("PRAGMA user_version")
        if version > FORMAT:
            raise ShunterError(f"{self._path} was written by a later release; upgrade Shunter to read it")
        if version < FORMAT:
            for statement in _SCHEMA.read_text().split(";"):
                self._run(statement)
            self._run(f"PRAGMA user_version = {FORMAT}")
        if version == page_answers.FORMAT:
            self._import_answers()
        imported = []
        for suffix, upgrade in _OLDER_FILES.items():
            path = self._path.with_suffix(suffix)
            if path.exists():
                self.put(map(Label.model_validate, upgrade(path)))
                imported.append(path)
        return imported

    def _import_answers(self) -> None:
        labels, audited = page_answers.upgrade(self._run(page_answers.QUERY))
        for label in map(Label.model_validate, labels):
            self.put([label.model_copy(update={"key": label.key or request_key(label, label.turn)})])
        for label_id, sent, fields in audited:
            record = adapter(AuditRecord).validate_python(fields)
            self._run("REPLACE INTO audited VALUES (?, ?, ?, ?)", record.id, label_id, sent, to_json(record))
        self._run(page_answers.DROP)

    def _select(self, condition: str, *values: str) -> list[Label]:
        query = f"SELECT label FROM labels WHERE {condition} AND (expires IS NULL OR expires >= ?) ORDER BY time, rowid"
        return [from_json(Label, label, str(self._path)) for (label,) in self._run(query, *values, time.time())]

    def _records(self, condition: str, *values: str) -> list[AuditRecord]:
        found = self._run(f"SELECT record FROM audited WHERE {condition} ORDER BY rowid", *values)
        return [from_json(AuditRecord, record, str(self._path)) for (record,) in found]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self.transaction() as database:
            return database.execute(statement, values).fetchall()
