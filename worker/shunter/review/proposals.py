"""Proposing the scenes that a catalogue lacks: clusters of requests that no scene takes, which an LLM names."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import orjson
from redis import Redis

from shunter.bundle.parts import digest
from shunter.catalog.files import locked
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.errors import InvalidMessage, LlmFailure
from shunter.evaluation.remembering_chat import open_remembering_chat
from shunter.labels.key import key_of, request_key
from shunter.labels.label import Label, given_now
from shunter.labels.provenance import EXAMPLE, FALLBACK, LLM, REVIEWED, uses
from shunter.labels.store import open_store
from shunter.learning.llm_verdicts import SURE
from shunter.learning.picking import POOL_ROWS
from shunter.learning.revision import revise
from shunter.llm.chat import DEFAULT_SECONDS, strict_object
from shunter.review.clusters import Cluster, DistinctRequest, cluster, distinct_requests
from shunter.review.labelling.session import scene_names
from shunter.settings import Settings
from shunter.text import is_blank, printable
from shunter.transport.traffic_sample import TrafficSample

# A scene is broader than the clusters that `shunter review` lists.
_SIMILARITY = 0.55
# Fewer different requests than this are no sign of a missing scene.
_FEWEST_REQUESTS = 3
_MOST_PROPOSALS = 12
# As many requests as a person will read. Only those can become examples, since examples are quoted.
_SHOWN = 12
# What the LLM is shown, and the most that is kept of its answer.
_REQUEST_CHARACTERS = 300
_SCENES_SHOWN = 40
_NAME_CHARACTERS = 60
_DESCRIPTION_CHARACTERS = 300

_PROMPT = files(__package__).joinpath("naming_prompt.txt").read_text(encoding="utf-8")
_SCHEMA = strict_object(name={"type": "string"}, description={"type": "string"})


@dataclass(frozen=True, slots=True)
class Proposal:
    """A cluster of `size` requests. `requests` are its most typical, and `others` counts the wordings not shown."""

    id: str
    size: int
    requests: list[str]
    others: int
    nearest: str | None


@dataclass(frozen=True, slots=True)
class Naming:
    """What the LLM would call a proposed scene. Both are empty if it did not answer, and `problem` then says why."""

    name: str = ""
    description: str = ""
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class Acceptance:
    """A person's yes to the proposal `id`: a new scene, or an existing one, for all but the requests at `left_out`.

    `confirmed` accepts a name that looks like a mistake.
    """

    id: str
    name: str
    description: str = ""
    left_out: tuple[int, ...] = ()
    confirmed: bool = False


class Proposals:
    """Finds one catalogue's proposals, and saves what a person decides about each."""

    def __init__(self, folder: Path, settings: Settings, redis: Redis) -> None:
        self._folder = folder
        self._settings = settings
        self._inbox = TrafficSample(redis, settings)
        self._chat = open_remembering_chat(settings)
        self._clusters: dict[str, Cluster] = {}

    def find(self) -> list[Proposal]:
        """Return the proposals, largest first. A cluster like one that a person has rejected is not among them."""
        catalog = load_catalog(self._folder)
        rejected = [row for row in catalog.learned if row.source == REVIEWED and row.scene is None][-POOL_ROWS:]
        labels = [*self._untaken(catalog), *(Label.of(row, REVIEWED) for row in rejected)]
        clusters = cluster(distinct_requests(labels, catalog), catalog, self._settings, _SIMILARITY)
        fresh = [one for one in clusters if not any(member.label.uses.by_person for member in one.members)]
        large = [one for one in fresh if len(one.members) >= _FEWEST_REQUESTS][:_MOST_PROPOSALS]
        self._clusters = {_id_of(one): one for one in large}
        return [
            Proposal(id, one.size, _texts(one), len(one.members[_SHOWN:]), one.nearest)
            for id, one in self._clusters.items()
        ]

    def name(self, id: str) -> Naming:
        """Ask the LLM, if there is one, for a proposal's name and description."""
        texts = _texts(self._cluster(id))
        if self._chat is None:
            return Naming()
        catalog = load_catalog(self._folder)
        question = {
            "requests": [catalog.redactor(text)[:_REQUEST_CHARACTERS] for text in texts],
            "scenes": list(catalog.by_name)[:_SCENES_SHOWN],
        }
        self._chat.forget_failures()
        deadline = time.time() + DEFAULT_SECONDS
        try:
            answer = self._chat.ask(_PROMPT, orjson.dumps(question).decode(), _SCHEMA, deadline, _has_name)
        except LlmFailure as failure:
            return Naming(problem=f"The LLM gave no name: {failure}")
        name = printable(answer["name"])[:_NAME_CHARACTERS]
        return Naming(name, printable(answer["description"])[:_DESCRIPTION_CHARACTERS])

    def accept(self, acceptance: Acceptance) -> str:
        """Make the shown requests examples of the scene, teach it the others, and return its name.

        Raises:
            InvalidMessage: The proposal is out of date, or all its requests are left out.
            CatalogError: No scene can have that name.
        """
        members = self._cluster(acceptance.id).members
        shown = [member for place, member in enumerate(members[:_SHOWN]) if place not in acceptance.left_out]
        if not shown:
            raise InvalidMessage("keep at least one request as an example")
        scenes = load_catalog(self._folder).by_name
        [name] = scene_names([acceptance.name], scenes, may_create=True, confirmed=acceptance.confirmed)
        new_scenes = {} if name in scenes else {name: printable(acceptance.description)}
        examples = [_answer(member, EXAMPLE, name, new_scenes) for member in shown]
        # If a person found strays among those shown, the rest may have some too.
        others = () if acceptance.left_out else members[_SHOWN:]
        self._save(acceptance.id, [*examples, *(_answer(member, REVIEWED, name, {}) for member in others)])
        return name

    def reject(self, id: str) -> None:
        """Teach that no scene owns a proposal's requests."""
        self._save(id, [_answer(member, REVIEWED, None, {}) for member in self._cluster(id).members])

    def _untaken(self, catalog: Catalog) -> list[Label]:
        """Return the latest requests that fell back with no likely scene, and those that the LLM taught as `none`."""
        learned = [Label.of(row, LLM) for row in catalog.learned if row.source == LLM]
        waiting = [*open_store(self._folder, self._settings).waiting(), *self._inbox.read()]
        answered = {request_key(row) for row in catalog.learned if uses(row.source).by_person}
        answered.update(key_of(label) for label in waiting if label.uses.by_person)
        untaken = [label for label in (*learned, *waiting) if _is_untaken(label)][-POOL_ROWS:]
        return [label for label in untaken if key_of(label) not in answered]

    def _cluster(self, id: str) -> Cluster:
        if id not in self._clusters:
            raise InvalidMessage("that proposal is out of date; reload the page")
        return self._clusters[id]

    def _save(self, id: str, labels: Sequence[Label]) -> None:
        with locked(self._folder):
            revise(self._folder, given_now(labels), self._settings).save()
        self._clusters.pop(id, None)


def _is_untaken(label: Label) -> bool:
    if label.source not in (FALLBACK, LLM):
        return False
    if label.scene is None:
        return True
    return label.llm is not None and label.llm.confidence is not None and label.llm.confidence < SURE


def _answer(member: DistinctRequest, source: str, scene: str | None, new_scenes: dict[str, str]) -> Label:
    """Return a person's answer for a request, with the text that the page shows of it."""
    fields = {"text": member.text, "subject": None, "key": key_of(member.label)}
    return Label.of(member.label.row(), source, scene=scene, new_scenes=new_scenes, **fields)


def _texts(one: Cluster) -> list[str]:
    return [member.text for member in one.members[:_SHOWN]]


def _id_of(one: Cluster) -> str:
    return digest(orjson.dumps(_texts(one)))[:16]


def _has_name(answer: dict[str, Any]) -> bool:
    texts: Collection[Any] = answer.get("name"), answer.get("description")
    return all(isinstance(text, str) and not is_blank(text) for text in texts)
