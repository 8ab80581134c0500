"""`shunter review --pick`: writes a sheet of the most useful requests, and remembers what they were picked from."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import orjson

from shunter.catalog.files import write_together
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import read_rows, read_unlabelled
from shunter.errors import InvalidMessage, ShunterError
from shunter.evaluation.traffic import wording
from shunter.evaluation.units import without_follow_ups
from shunter.labels.provenance import PICKED
from shunter.learning.active import POOL_ROWS, ActiveLearner
from shunter.learning.review_queue import review_path
from shunter.learning.sheet import write_sheet
from shunter.messages import from_json, to_json
from shunter.origin import Origin, joined, origin_of
from shunter.reading.message import plain_text
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from shunter.transport.connection import connect


@dataclass(frozen=True, slots=True, kw_only=True)
class _PoolFile:
    format: Literal[1] = 1
    expires: float
    picked: list[Row]
    others: list[Row]


class PickPool:
    """The requests that were last picked for a catalogue, and a uniform sample of those that were not.

    `learn` needs the latter to set the gate for the traffic as a whole. The file is under SHUNTER_HOME, and is deleted
    once it is older than SHUNTER_SAMPLE_TTL.
    """

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._path, self._ttl = review_path(folder, settings, ".pool.json"), settings.sample_ttl

    def save(self, picked: Sequence[Row], others: Sequence[Row]) -> None:
        """Replace the sample. Earlier picks stay known as such, since their sheet may not be learned yet."""
        sample = random.Random(0).sample(others, min(len(others), POOL_ROWS))
        self._write(_PoolFile(expires=time.time() + self._ttl, picked=[*self._read().picked, *picked], others=sample))

    def mark_picked(self, labels: Sequence[Row]) -> list[Row]:
        """Return the labels with the source `picked` where it applies, and their origins. A sheet may lack both."""
        saved = self._read()
        picked = {wording(row.full_text) for row in saved.picked}
        origins: dict[str, Origin] = {}
        for row in (*saved.picked, *saved.others):
            key = wording(row.full_text)
            origins[key] = joined(origins.get(key, ()), row.origin)
        marked = []
        for row in labels:
            source = PICKED if (key := wording(row.full_text)) in picked else row.source
            marked.append(row.model_copy(update={"source": source, "origin": joined(row.origin, origins.get(key, ()))}))
        return marked

    def others(self) -> list[Row]:
        return self._read().others

    def _read(self) -> _PoolFile:
        if self._path.exists():
            if (saved := _read_file(self._path)).expires > time.time():
                return saved
            self._path.unlink(missing_ok=True)
        return _PoolFile(expires=0, picked=[], others=[])

    def _write(self, content: _PoolFile) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_together({self._path: to_json(content)})


def forget_picks(path: Path, matches: Callable[[Row], bool], delete: bool = True) -> int:
    """Return how many requests in the file of a `PickPool` match, and with `delete` remove them."""
    saved = _read_file(path)
    picked, others = ([row for row in rows if not matches(row)] for rows in (saved.picked, saved.others))
    if (removed := len(saved.picked) + len(saved.others) - len(picked) - len(others)) and delete:
        write_together({path: to_json(replace(saved, picked=picked, others=others))})
    return removed


def _read_file(path: Path) -> _PoolFile:
    try:
        return from_json(_PoolFile, path.read_bytes(), str(path))
    except InvalidMessage as error:
        raise ShunterError(f"{error}. Upgrade Shunter, or delete the file.") from None


def unlabelled_requests(files: Sequence[Path], text_column: str, settings: Settings) -> list[Row]:
    """Return the requests in the files or, with no file, the workers' uniform sample of all decisions."""
    if files:
        return [row for path in files for row in read_unlabelled(path, text_column)]
    return [one.row() for one in AuditSample(connect(settings), settings).read() if not one.follows_up]


def is_picked_sheet(path: Path) -> bool:
    """Return whether `export_picks` wrote the sheet."""
    return any(row.source == PICKED for row in read_rows(path).rows)


def export_picks(path: Path, requests: Sequence[Row], count: int, catalog: Catalog, settings: Settings) -> int:
    """Write a sheet of up to `count` of the requests, the most useful first, and return how many it has.

    Follow-ups in a conversation are not picked, since they mean little on their own.
    """
    pool = []
    for row in catalog.masked(without_follow_ups(requests)):
        text, subject = plain_text(row.text, row.subject)
        origin = joined(row.origin, origin_of(None, row.conversation))
        pool.append(Row(text=text, scene=None, subject=subject, meta=row.meta, origin=origin))
    learner = ActiveLearner(catalog, settings)
    indices = learner.pick(pool, [], count)
    if not indices:
        return 0
    picked = [pool[at] for at in indices]
    cells: dict[str, Sequence[str]] = {
        "source": [PICKED] * len(picked),
        "suggested": [scenes[0] for scenes in learner.suggest(picked, [], 1)],
        "scene": [""] * len(picked),
        "subject": [row.subject or "" for row in picked],
        "text": [row.text for row in picked],
        "meta": [orjson.dumps(row.meta).decode() if row.meta else "" for row in picked],
    }
    columns = [name for name in cells if name in ("scene", "text") or any(cells[name])]
    write_sheet(path, columns, list(zip(*(cells[name] for name in columns), strict=True)), catalog)
    taken = set(indices)
    PickPool(catalog.folder, settings).save(picked, [row for at, row in enumerate(pool) if at not in taken])
    return len(picked)
