"""The review page's answers in 0.2: the table `answers` of an SQLite file, with an item and its scenes in each row."""

import json
from collections.abc import Iterable
from typing import Any

from shunter.labels.provenance import AUDIT, AUDITED_FOLLOW_UP, PICKED, SKIPPED

FORMAT = 1
QUERY = "SELECT reviewer, answer, learned, audited FROM answers ORDER BY rowid"
DROP = "DROP TABLE answers"

Fields = dict[str, Any]


def upgrade(rows: Iterable[tuple[str | None, bytes, int, int]]) -> tuple[list[Fields], list[tuple[str, int, Fields]]]:
    """Return the labels, and for each audited decision its label's id, whether Redis has it, and its record."""
    labels: list[Fields] = []
    audited = []
    label_ids: dict[str, str] = {}
    for reviewer, stored, learned, sent in rows:
        answer = json.loads(stored)
        item = answer["item"]
        # An answer without a reviewer was copied to a repeat of the request.
        if reviewer is not None:
            label_ids[item["request"]] = item["id"]
            labels.append(_label(answer) | {"reviewer": reviewer, "learned": bool(learned), "time": len(labels) + 1})
        if item["record"]:
            state = "skipped" if answer["scenes"] is None else "labelled"
            record = item["record"] | {"state": state, "label": answer["scenes"] or []}
            audited.append((label_ids.get(item["request"], item["id"]), sent, record))
    return labels, audited


def _label(answer: Fields) -> Fields:
    item = answer["item"]
    label: Fields = item["row"] | {"id": item["id"], "task": item["id"], "source": _source(answer)}
    # The key of a plain text is as it was. That of a mail is left for the store to work out.
    if not label.get("subject") and "\n" not in label["text"]:
        label["key"] = item["request"]
    if item["record"]:
        label["conversation"] = None
    elif label.get("conversation"):
        label["turn"] = item["turn"]
    if answer["scenes"]:
        label["scene"], *label["other_scenes"] = answer["scenes"]
    if answer["new_scene"] is not None:
        label["new_scenes"] = {label["scene"]: answer["new_scene"]}
    return label


def _source(answer: Fields) -> str:
    if answer["scenes"] is None:
        return SKIPPED
    if answer["item"]["record"] is None:
        return PICKED
    return AUDITED_FOLLOW_UP if answer["item"]["follows_up"] else AUDIT
