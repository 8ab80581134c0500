"""From the LLM's verdicts and users' corrections to a catalogue's learned rows."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from shunter.catalog.model import Catalog, Row
from shunter.learning.review_queue import request_key
from shunter.text import counted, quoted

log = logging.getLogger(__name__)

# The fit grows with the rows, and `learn` may run every night. The newest are kept, since traffic drifts.
MAX_VERDICTS_PER_SCENE = 200


def written_labels(catalog: Catalog) -> dict[str, str | None]:
    """The scene of each text that a person put in the catalogue."""
    return {request_key(row.text): row.scene for row in catalog.model_copy(update={"learned": ()}).rows()}


def new_lessons(labels: Sequence[Row], catalog: Catalog, traffic: Iterable[Row]) -> list[Row]:
    """The labels that teach something. The LLM never overrules a person, or gets to label a row that judges it."""
    written = written_labels(catalog)
    learned = {request_key(row.text): row for row in catalog.learned}
    by_people = {request_key(row.text) for row in (*traffic, *(row for row in catalog.learned if row.source != "llm"))}
    unknown = Counter(row.scene for row in labels if row.scene and row.scene not in catalog.by_name)
    for scene, count in unknown.most_common(5):
        log.warning(
            f"leaving {counted(count, 'request')} for `shunter review`: the catalogue has no scene {quoted(scene)}"
        )
    lessons = []
    for row in labels:
        key = request_key(row.text)
        if row.source == "correction" and written.get(key, row.scene) != row.scene:
            log.warning(
                f"{quoted(row.text)} is an example of {written[key] or 'what to reject'}; move it to correct it"
            )
        if row.scene in unknown or key in written or (row.source == "llm" and key in by_people):
            continue
        if key not in learned or (learned[key].scene, learned[key].source) != (row.scene, row.source):
            lessons.append(row)
    return lessons


def with_lessons(catalog: Catalog, lessons: Sequence[Row]) -> Catalog:
    """The catalogue once it has learned them. A lesson replaces what was learned of the same request."""
    newest_first: dict[str, Row] = {}
    verdicts: Counter[str | None] = Counter()
    for row in reversed([*catalog.learned, *lessons]):
        newest_first.setdefault(request_key(row.text), row)
    kept = []
    for row in newest_first.values():
        verdicts[row.scene] += row.source == "llm"
        if row.source != "llm" or verdicts[row.scene] <= MAX_VERDICTS_PER_SCENE:
            kept.append(row)
    return catalog.model_copy(update={"learned": tuple(reversed(kept))})
