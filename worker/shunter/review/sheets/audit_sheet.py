"""Labelling the audit sample in a spreadsheet."""

import logging
from itertools import islice
from pathlib import Path

from shunter.catalog.labels import label_key
from shunter.catalog.rows import read_rows, read_unlabelled
from shunter.errors import CatalogError
from shunter.labels.names import likely_mistake, nearest_scene
from shunter.labels.provenance import AUDIT, FOLLOW_UP
from shunter.learning.audit import Audit, answered, label_choices
from shunter.review.sheets.writing import SCENE_SEPARATOR, check_target, unmarked, write_columns
from shunter.text import counted, printable, quoted
from shunter.transport.audit_labels import AuditRecord

log = logging.getLogger(__name__)


def export_audit(audit: Audit, path: Path, count: int) -> int:
    """Write the next `count` decisions to label, without what the router chose, and return how many there were."""
    check_target(path)
    catalog = audit.live_catalog()
    decisions = list(islice(audit.unlabelled(label_choices(catalog), skipped_too=True), count))
    if not decisions:
        return 0
    columns = {
        "id": [decision.id for decision in decisions],
        "source": [FOLLOW_UP if decision.follows_up else AUDIT for decision in decisions],
        "earlier": ["\n".join(f"{who}: {printable(said)}" for who, said in one.earlier) for one in decisions],
        "subject": [printable(decision.subject or "") for decision in decisions],
        "scene": [""] * len(decisions),
        "text": ["\n".join(map(printable, decision.text.splitlines())) for decision in decisions],
    }
    # The sample may have moved on by the time that the sheet comes back.
    known = {record.id for record in audit.records()}
    audit.save(AuditRecord.of(decision) for decision in decisions if decision.id not in known)
    write_columns(path, columns, catalog, optional=["earlier", "subject"])
    return len(decisions)


def apply_audit(audit: Audit, path: Path) -> int:
    """Store the labels of a sheet that `export_audit` wrote, and return their number.

    Raise `CatalogError`, and store nothing, if a label names no scene or a row is not from this deployment's sample.
    """
    records = {record.id: record for record in audit.records()}
    # Earlier bundles may have had other scenes.
    scenes = [*label_choices(audit.live_catalog()), *(scene for record in records.values() for scene in record.scenes)]
    names = {label_key(scene): scene for scene in reversed(scenes)}
    labels: dict[str, tuple[str, ...]] = {}
    for row in map(unmarked, read_rows(path, "id").rows):
        record_id = row.text
        if record_id not in records:
            raise CatalogError(
                f"{path}: the id {quoted(row.text)} was not exported from this Redis and prefix; "
                "only rows from `shunter audit --export` can measure the live error"
            )
        label = _scenes_of(row.scene, names, path)
        if set(labels.setdefault(record_id, label)) != set(label):
            raise CatalogError(f"{path}: two rows with the id {quoted(row.text)} have different scenes; keep one")
    audit.save(answered(records[record_id], label) for record_id, label in labels.items())
    _warn_of_gaps(path, labels)
    return len(labels)


def _scenes_of(label: str | None, names: dict[str, str], path: Path) -> tuple[str, ...]:
    if label is None:
        return ()
    parts = [label] if label_key(label) in names else label.split(SCENE_SEPARATOR)
    if all(label_key(part) in names for part in parts):
        return tuple(names[label_key(part)] for part in parts)
    mistake = likely_mistake(label, names.values()) or (
        f"{quoted(label)} is not a scene (the nearest is {nearest_scene(label, names.values())!r}); "
        "write `none` for a request that no scene owns"
    )
    raise CatalogError(f"{path}: nothing was stored, because {mistake}")


def _warn_of_gaps(path: Path, labels: dict[str, tuple[str, ...]]) -> None:
    filled = [row.text.lstrip("'") in labels for row in read_unlabelled(path, "id")]
    if gaps := sum(not one for one in filled[: max((at for at, one in enumerate(filled) if one), default=0)]):
        log.warning(
            f"{counted(gaps, 'row')} between labelled ones had no scene. If those are the hard ones, the live error "
            "is understated: fill them in and apply the file again."
        )
