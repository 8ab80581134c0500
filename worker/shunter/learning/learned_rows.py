"""Merging labels into a catalogue's learned rows: which row a label replaces, and which rows give way."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from shunter.catalog.model import Row
from shunter.catalog.redaction import Redactor
from shunter.evaluation.traffic import wording
from shunter.evaluation.units import turns_by_conversation
from shunter.labels.key import key_of, request_key
from shunter.labels.label import Label
from shunter.labels.provenance import FOLLOW_UP, uses
from shunter.text import fold
from shunter.training.catalog_rows import read_text

# The fit grows with the rows, and `learn` may run every night. The newest are kept, since traffic drifts.
MAX_VERDICTS_PER_SCENE = 200
# The LLM sees only an excerpt of a long request, so its verdict is compared by this many first characters.
_VERDICT_START = 200


def with_labels(rows: Sequence[Row], labels: Sequence[Label], redact: Redactor) -> list[Row]:
    """Return the learned rows with these labels added. Each replaces what was learned of the same request.

    The labels are masked. Rows may be older than `redact`, so they are compared as they would be masked.
    """
    kept = dict(enumerate(rows))
    places = defaultdict(list)
    for place, row in kept.items():
        places[request_key(row.masked(redact))].append(place)
    turn_counts = Counter(row.conversation for row in rows)
    new = []
    for label in sorted(labels, key=lambda label: label.turn or 0):
        is_next_turn = label.turn is not None and label.turn >= turn_counts[label.conversation]
        keys = () if is_next_turn else {request_key(label), key_of(label)}
        same = {place: kept[place] for key in keys for place in places[key] if place in kept}
        if _adds_nothing(label, list(same.values())):
            continue
        if _only_relabels(label, list(same.values())):
            kept.update((place, row.model_copy(update={"scene": label.scene})) for place, row in same.items())
            continue
        for place in same:
            del kept[place]
        new.append(label)
    return _appended(list(kept.values()), new)


def without_rivals(rows: Sequence[Row], examples: Sequence[Label], saved_traffic: Sequence[Row]) -> list[Row]:
    """Return the rows without those that new examples contradict, and without the LLM's verdicts that give way.

    A verdict gives way to a person's label of its request, in `saved_traffic` too, and to newer verdicts for its scene.
    """
    scenes = {request_key(label): label.scene for label in examples}
    rows = [row for row in rows if scenes.get(request_key(row), row.scene) == row.scene]
    by_people = (row for row in rows if uses(row.source).by_person and uses(row.source).teaches)
    answered = {_start(row) for row in (*by_people, *examples, *saved_traffic)}
    verdicts: Counter[str | None] = Counter()
    kept = []
    for row in reversed(rows):
        if not uses(row.source).by_person:
            if _start(row) in answered or verdicts[row.scene] == MAX_VERDICTS_PER_SCENE:
                continue
            verdicts[row.scene] += 1
        kept.append(row)
    return kept[::-1]


def _start(row: Row) -> str:
    return fold(read_text(row.full_text))[:_VERDICT_START]


def _adds_nothing(label: Label, same: Sequence[Row]) -> bool:
    """Return whether the rows of a label's request already say as much as it does."""
    by_person = any(uses(row.source).by_person for row in same)
    agree = bool(same) and all(row.scene == label.scene for row in same)
    if not label.uses.by_person:
        return by_person or agree
    return by_person and agree and not label.uses.sets_gate


def _only_relabels(label: Label, same: Sequence[Row]) -> bool:
    """Return whether labelled traffic keeps its rows and takes only the label's scene.

    A correction must not take the router's mistakes out of the rows that set the gate, and a turn keeps its place.
    """
    is_traffic = any(uses(row.source).sets_gate for row in same)
    return is_traffic and (not label.uses.sets_gate or label.turn is not None)


def _appended(rows: list[Row], labels: Sequence[Label]) -> list[Row]:
    """Return the rows and then the labels' own. Of a conversation, only the turns that open a topic teach."""
    merged = [*rows, *(label.row() for label in labels)]
    conversations = turns_by_conversation(merged)
    follow_ups = _follow_ups(merged, list(conversations.values()))
    for place, label in enumerate(labels, len(rows)):
        # If an earlier turn was skipped, nothing shows that this one opens a topic.
        after_gap = label.turn is not None and conversations[label.conversation or ""].index(place) < label.turn
        if after_gap or place in follow_ups:
            merged[place] = merged[place].model_copy(update={"source": FOLLOW_UP})
    return merged


def _follow_ups(rows: Sequence[Row], conversations: Sequence[Sequence[int]]) -> set[int]:
    """Return the places of the turns that go on with the topic of the turn before.

    `none` after `none` may be a greeting and then a request that no scene owns, which must train. So it counts only
    if the same words follow up on a scene in another conversation.
    """
    same_label = {
        place: rows[place]
        for turns in conversations
        for before, place in pairwise(turns)
        if rows[before].scene == rows[place].scene
    }
    in_scope = {wording(row.full_text) for row in same_label.values() if row.scene}
    return {place for place, row in same_label.items() if wording(row.full_text) in in_scope}
