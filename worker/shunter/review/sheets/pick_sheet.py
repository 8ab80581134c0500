"""`shunter review --pick`: a sheet of the most useful requests, and a record of what they were picked from."""

import random
import time
from collections.abc import Sequence
from pathlib import Path

import orjson

from shunter.catalog.model import Catalog, Row
from shunter.evaluation.units import without_follow_ups
from shunter.labels.label import Label
from shunter.labels.provenance import OFFERED, PICKED, UNPICKED
from shunter.labels.store import open_store
from shunter.learning.picking import POOL_ROWS, Picker
from shunter.reading.message import plain_text
from shunter.review.sheets.writing import Cells, write_columns
from shunter.settings import Settings


def export_picks(path: Path, requests: Sequence[Row], count: int, catalog: Catalog, settings: Settings) -> int:
    """Write a sheet of up to `count` of the requests, the most useful first, and return how many it has.

    Follow-ups in a conversation are not picked, since they mean little on their own.
    """
    pool = []
    for row in catalog.masked(without_follow_ups(requests)):
        text, subject = plain_text(row.text, row.subject)
        pool.append(Row(text=text, scene=None, subject=subject, meta=row.meta, origin=row.whole_origin, llm=row.llm))
    picker = Picker(catalog, settings)
    indices = picker.pick(pool, [], count)
    if not indices:
        return 0
    picked = [pool[index] for index in indices]
    columns: dict[str, Cells] = {
        "source": [PICKED] * len(picked),
        "suggested": [scenes[0] for scenes in picker.suggest(picked, [], 1)],
        "scene": [""] * len(picked),
        "subject": [row.subject or "" for row in picked],
        "text": [row.text for row in picked],
        "meta": [orjson.dumps(row.meta).decode() if row.meta else "" for row in picked],
    }
    write_columns(path, columns, catalog, optional=["subject", "meta"])
    taken = set(indices)
    _remember(picked, [row for index, row in enumerate(pool) if index not in taken], catalog, settings)
    return len(picked)


def _remember(picked: Sequence[Row], others: Sequence[Row], catalog: Catalog, settings: Settings) -> None:
    """Store the picks, and a sample of the rest in place of the last one. `learn` sets the gate for both together."""
    now = time.time()
    times = {"time": now, "expires": now + settings.sample_ttl}
    sample = random.Random(0).sample(others, min(len(others), POOL_ROWS))
    store = open_store(catalog.folder, settings)
    with store.transaction():
        store.delete(store.with_source(UNPICKED))
        store.put(Label.of(row, OFFERED, **times) for row in picked)
        store.put(Label.of(row, UNPICKED, **times) for row in sample)
