"""Turning the LLM's verdicts and users' corrections into a catalogue's learned rows."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from shunter.catalog.model import Catalog, Row
from shunter.labels.provenance import PICKED, TRAFFIC, uses
from shunter.learning.review_queue import request_key
from shunter.text import counted, quoted

log = logging.getLogger(__name__)

# The fit grows with the rows, and `learn` may run every night. The newest are kept, since traffic drifts.
MAX_VERDICTS_PER_SCENE = 200


def example_labels(catalog: Catalog) -> dict[str, str | None]:
    """Return the scene of each example and reject of the catalogue, by `request_key`."""
    return {request_key(row.text): row.scene for row in catalog.model_copy(update={"learned": ()}).rows()}


def rows_to_learn(labels: Sequence[Row], catalog: Catalog, traffic: Iterable[Row]) -> list[Row]:
    """Return the labelled rows that the catalogue does not have yet.

    An LLM verdict is dropped if a person labelled the same request, in the catalogue or in its labelled `traffic`.
    """
    examples = example_labels(catalog)
    learned = {request_key(row.text): row for row in catalog.learned}
    by_people = {request_key(row.text) for row in (*traffic, *(row for row in catalog.learned if row.source != "llm"))}
    unknown = Counter(row.scene for row in labels if row.scene and row.scene not in catalog.by_name)
    for scene, count in unknown.most_common(5):
        log.warning(
            f"leaving {counted(count, 'request')} for `shunter review`: the catalogue has no scene {quoted(scene)}"
        )
    new_rows = []
    for row in labels:
        key = request_key(row.text)
        if row.source == "correction" and examples.get(key, row.scene) != row.scene:
            log.warning(
                f"{quoted(row.text)} is an example of {examples[key] or 'what to reject'}; move it to correct it"
            )
        if row.scene in unknown or key in examples or (row.source == "llm" and key in by_people):
            continue
        known = learned.get(key)
        if known is None or known.scene != row.scene or known.source not in (row.source, TRAFFIC, PICKED):
            new_rows.append(row)
    return new_rows


def with_learned(catalog: Catalog, new_rows: Sequence[Row]) -> Catalog:
    """Return the catalogue with these rows learned. Each replaces any learned row for the same request."""
    newest_first: dict[str, Row] = {}
    verdicts: Counter[str | None] = Counter()
    # Labelled traffic keeps its repeats and its conversations, and only gives way to a correction.
    replaced = {request_key(row.text) for row in new_rows}
    labelled = [row for row in catalog.learned if uses(row.source).sets_gate]
    labelled = [row for row in labelled if row.conversation or request_key(row.full_text) not in replaced]
    for row in reversed([*catalog.learned, *new_rows]):
        if not uses(row.source).sets_gate:
            newest_first.setdefault(request_key(row.text), row)
    kept = []
    for row in newest_first.values():
        verdicts[row.scene] += row.source == "llm"
        if row.source != "llm" or verdicts[row.scene] <= MAX_VERDICTS_PER_SCENE:
            kept.append(row)
    return catalog.model_copy(update={"learned": (*labelled, *reversed(kept))})
