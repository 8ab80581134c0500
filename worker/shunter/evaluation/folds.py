"""Cross-validation folds for labelled rows that the catalogue was fitted on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle
from math import ceil

from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog, Row
from shunter.compile.build import compile_traffic_folds, compile_trial
from shunter.encoders.tuned import tuned_folder, untuned
from shunter.evaluation.evaluation_router import EvaluationRouter
from shunter.evaluation.traffic import wording
from shunter.labels.provenance import FOLLOW_UP
from shunter.llm.chat import Chat
from shunter.progress import progress
from shunter.settings import Settings
from shunter.training.catalog_rows import traffic_rows
from shunter.training.near_duplicates import template_groups

FOLDS = 5


def fold_routers(
    catalog: Catalog, bundle: Bundle, rows: Sequence[Row], settings: Settings, chat: Chat | None
) -> list[EvaluationRouter | None]:
    """Return for each row a router that was fitted without it, or None if the catalogue's `bundle` was."""
    wordings = [wording(row.full_text) for row in rows]
    routers: dict[str, EvaluationRouter] = {}
    of_topic: dict[tuple[str | None, str | None], EvaluationRouter] = {}
    # Labelled traffic has folds that need no new fit of the examples.
    learned = {wording(row.full_text) for row in traffic_rows(catalog)}
    if not learned.isdisjoint(wordings):
        for held_out, fold_bundle in compile_traffic_folds(catalog, bundle, settings):
            router = EvaluationRouter(fold_bundle, catalog, chat)
            routers |= {wording(row.full_text): router for row in held_out}
            of_topic |= {(row.conversation, row.scene): router for row in held_out}
    others = (row.full_text for row, words in zip(rows, wordings, strict=True) if words not in routers)
    for fold in progress(make_folds(catalog, others), "Cross-validating"):
        reduced = without_examples(catalog, fold)
        routers |= dict.fromkeys(fold, EvaluationRouter(compile_trial(reduced, settings), reduced, chat))
    # A learned follow-up was not fitted on, but the turn that opened its topic was.
    follow_ups = {(row.conversation, wording(row.full_text)) for row in catalog.learned if row.source == FOLLOW_UP}
    return [
        routers.get(words)
        or (of_topic.get((row.conversation, row.scene)) if (row.conversation, words) in follow_ups else None)
        for row, words in zip(rows, wordings, strict=True)
    ]


def make_folds(catalog: Catalog, texts: Iterable[str]) -> list[set[str]]:
    """Split the wordings that the catalogue holds into the fewest folds that each take at most a fifth of a scene.

    The examples that were made from one template count as one, and share a fold.
    """
    scenes = {wording(row.full_text): row.scene or "" for row in catalog.rows()}
    template = {words: words for words in scenes} | _templates(catalog)
    asked = {template[words] for words in scenes.keys() & map(wording, texts)}
    seen = sorted(asked, key=lambda words: (scenes[words], words))
    sizes = Counter(scenes[words] for words in set(template.values()))
    held = Counter(scenes[words] for words in seen)
    needed = (ceil(held[scene] / ceil(sizes[scene] / FOLDS)) for scene in held)
    folds: list[set[str]] = [set() for _ in range(max(needed, default=0))]
    for words, fold in zip(seen, cycle(folds), strict=False):
        fold.add(words)
    return [{words for words in scenes if template[words] in fold} for fold in folds]


def _templates(catalog: Catalog) -> dict[str, str]:
    """Return, for the wording of each example that was made from a template, that of the template's first example."""
    found: dict[str, str] = {}
    for scene in catalog.scenes:
        if (groups := template_groups(scene.examples)) is not None:
            first: dict[int, str] = {}
            for group, words in zip(groups.tolist(), map(wording, scene.examples), strict=True):
                found[words] = first.setdefault(group, words)
    return found


def without_examples(catalog: Catalog, wordings: set[str]) -> Catalog:
    """Return the catalogue without these wordings, and without a tuned encoder, which was trained on them."""
    reduced = catalog.without([row.full_text for row in catalog.rows() if wording(row.full_text) in wordings])
    return untuned(reduced) if tuned_folder(catalog) else reduced
