"""Learning a session's answers and publishing the catalogue, each in two steps: show what will change, then do it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from redis import Redis

from shunter.bundle.cache import BundleCache
from shunter.catalog.files import locked
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.catalog.writer import CatalogDraft
from shunter.compile.build import compile_catalog
from shunter.compile.publishing import Published, publish_catalog
from shunter.errors import InvalidMessage
from shunter.learning.audit import label_choices
from shunter.learning.labelled import learn_labels
from shunter.learning.labelling.answers import Answer, AnswerStore, new_scenes, training_rows
from shunter.learning.labelling.pool import RequestPool
from shunter.learning.traffic_estimate import TrafficEstimate
from shunter.llm.http_client import open_chat
from shunter.messages import Decision
from shunter.router import Router
from shunter.settings import Settings
from shunter.text import counted, quoted
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys

# Enough sampled requests to see a change in a few percent of the traffic, and few enough to route in seconds.
_REQUESTS_COMPARED = 300
_STALE = "something changed since you saw this; look again before you confirm"


@dataclass(frozen=True, slots=True)
class LearnPreview:
    """What learning would do. `labels` counts the rows by scene, and `new_scenes` lists each new one's examples."""

    id: str
    labels: list[tuple[str | None, int]]
    new_scenes: dict[str, list[str]]
    before: TrafficEstimate
    after: TrafficEstimate
    notes: list[str]


@dataclass(frozen=True, slots=True)
class PublishPreview:
    """How the catalogue's bundle `id` differs from the bundle `live`.

    `labels` and `gate` are pairs of the old and the new: how many labels set the gate, and its status.
    `moves` counts, among `compared` sampled requests, those that would go to other scenes. No LLM is asked.
    """

    id: str
    live: str | None
    added: list[str]
    removed: list[str]
    edited: list[str]
    labels: tuple[int, int]
    gate: tuple[str | None, str]
    warning: str | None
    compared: int
    moves: list[tuple[tuple[str | None, str | None], int]]


class Changes:
    """Changes to one catalogue and its deployment. Call it from one thread at a time."""

    def __init__(self, folder: Path, settings: Settings, store: AnswerStore, pool: RequestPool, redis: Redis) -> None:
        self._folder, self._settings, self._store, self._pool = folder, settings, store, pool
        self._registry = BundleRegistry(redis, Keys(settings.prefix, settings.catalog_name))
        self._sample = AuditSample(redis, settings)
        self._previewed: dict[str, Callable[[], None]] = {}
        self._trial_router: Router | None = None

    def preview_learning(self) -> LearnPreview:
        """Fit the answers that are not learned yet, and save nothing. Raise `InvalidMessage` if there are none."""
        answers, draft = self._store.unlearned(), CatalogDraft(self._folder)
        before = draft.catalog()
        made = {name: text for name, text in new_scenes(answers).items() if name not in before.by_name}
        # A scene must have examples, so the requests of a new one become those.
        examples = [
            answer.item.row.model_copy(update={"scene": answer.scenes[0]})
            for answer in answers
            if answer.scenes and len(answer.scenes) == 1 and answer.scenes[0] in made
        ]
        draft.add(examples)
        for name, description in made.items():
            if description:
                draft.set_scene(name, description=description)
        if not (labels := training_rows(answers, draft.catalog())):
            raise InvalidMessage("there are no new labels to learn")
        result = learn_labels(draft.catalog(), labels, self._settings, self._pool.typical())

        def save() -> None:
            with locked(self._folder):
                if load_catalog(self._folder) != before or self._store.unlearned()[: len(answers)] != answers:
                    raise InvalidMessage(_STALE)
                draft.save()
                result.save()
            self._store.mark_learned(answers)

        self._previewed = {(preview_id := uuid4().hex): save}
        texts = {name: [row.full_text for row in examples if row.scene == name] for name in made}
        counts = Counter(row.scene for row in labels).most_common()
        notes = [*_on_left_out(answers, len(labels), draft.catalog()), *result.notes]
        return LearnPreview(preview_id, counts, texts, result.before, result.after, notes)

    def learn(self, preview_id: str) -> None:
        """Save what the latest preview showed. Raise `InvalidMessage` if it is out of date."""
        if (save := self._previewed.pop(preview_id, None)) is None:
            raise InvalidMessage(_STALE)
        save()

    def preview_publishing(self) -> PublishPreview:
        """Compile the catalogue, and compare it with the published bundle."""
        version, new = self._registry.current(), Router(compile_catalog(load_catalog(self._folder), self._settings))
        old = Router(self._registry.fetch(version, BundleCache(self._settings.home / "bundles"))) if version else None
        then, now = old.catalog if old else Catalog(), new.catalog
        sampled = [one for one in self._sample.read() if not one.follows_up] if old and version != new.version else []
        requests = [one.row().request(one.id) for one in sampled[:_REQUESTS_COMPARED]]
        pairs = zip(_scenes(old.decide(requests) if old else []), _scenes(new.decide(requests)), strict=True)
        return PublishPreview(
            id=new.version,
            live=version,
            added=[name for name in now.by_name if name not in then.by_name],
            removed=[name for name in then.by_name if name not in now.by_name],
            edited=[name for name, scene in now.by_name.items() if then.by_name.get(name, scene) != scene],
            labels=(old.gate.labelled_rows if old else 0, new.gate.labelled_rows),
            gate=(old.gate.status if old else None, new.gate.status),
            warning=new.gate.warning,
            compared=len(requests),
            moves=Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(),
        )

    def publish(self, version: str) -> Published | None:
        """Publish the catalogue. Raise `InvalidMessage` if it no longer compiles to the previewed `version`."""
        with locked(self._folder):
            if compile_catalog(load_catalog(self._folder), self._settings).version != version:
                raise InvalidMessage(_STALE)
            return publish_catalog(self._folder, self._settings)

    def trial_router(self) -> Router:
        """Return a router for the catalogue as it is now in its folder."""
        bundle = compile_catalog(load_catalog(self._folder), self._settings)
        if self._trial_router is None or self._trial_router.version != bundle.version:
            self._trial_router = Router(bundle, open_chat(self._settings))
        return self._trial_router


def _on_left_out(answers: Sequence[Answer], training: int, catalog: Catalog) -> Iterator[str]:
    """Yield the notes on answers that do not train, given how many do."""
    labels = [answer.scenes for answer in answers if answer.scenes is not None]
    lost = [scenes[0] for scenes in labels if len(scenes) == 1 and scenes[0] not in label_choices(catalog)]
    if lost:
        yield (
            f"{counted(len(lost), 'answer')} will be dropped, since the catalogue no longer has "
            f"{', '.join(map(quoted, dict.fromkeys(lost)))}. To keep them, put that back before you learn."
        )
    if others := len(labels) - len(lost) - training:
        yield (
            f"{counted(others, 'answer')} will not train: those with several scenes or about code, and follow-ups "
            "whose earlier turns are not among these labels."
        )


def _scenes(decisions: Sequence[Decision]) -> list[str | None]:
    return [
        " + ".join(step.scene or "fallback" for step in one.plan.steps)
        if one.layer == "composite" and one.plan
        else one.scene
        for one in decisions
    ]
