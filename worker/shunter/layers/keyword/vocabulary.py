"""What each known term means, gathered from the lexicons and a catalogue's names and keywords."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import yaml

from shunter.catalog.model import Catalog, Lexicon, Scene
from shunter.layers.keyword.terms import other_number, scene_terms, to_term, whole_terms
from shunter.messages import Intent

# A word that is only part of a name, or that only the lexicon knows, is half the evidence of a whole keyword:
# it takes two such words to reach the score that owns a request.
HINT_WEIGHT = 0.5


@dataclass(frozen=True, slots=True)
class Meaning:
    intent: Intent | None = None
    entity: str | None = None
    domain: str | None = None
    weight: float = 0.0


def build_vocabulary(catalog: Catalog) -> dict[str, Meaning]:
    """The catalogue's names and keywords win over the built-in lexicon, and its own lexicon over both."""
    owners: defaultdict[str, list[Scene]] = defaultdict(list)
    for scene in catalog.scenes:
        for term in scene_terms(scene):
            owners[term].append(scene)
    meanings: defaultdict[str, Meaning] = defaultdict(Meaning)
    _add_lexicon(meanings, _built_in(), owners)
    _add_scenes(meanings, catalog, owners)
    _add_lexicon(meanings, catalog.config.lexicon, owners)
    known = {term: _with_its_words(term, meanings) for term in meanings if term}
    return {other_number(term): meaning for term, meaning in known.items()} | known


@cache
def _built_in() -> Lexicon:
    return Lexicon.model_validate(yaml.safe_load(files(__package__).joinpath("lexicon.yaml").read_bytes()))


def _add_lexicon(meanings: defaultdict[str, Meaning], lexicon: Lexicon, owners: dict[str, list[Scene]]) -> None:
    for intent, words in lexicon.intents.items():
        for term in map(to_term, words):
            meanings[term] = replace(meanings[term], intent=intent)
    for entity, words in lexicon.entities.items():
        for term in map(to_term, words):
            meanings[term] = replace(meanings[term], entity=entity, weight=meanings[term].weight or HINT_WEIGHT)
    for domain, words in lexicon.domains.items():
        # Beside a scene `payment_follow_up`, "payment" is that domain and not a second one.
        name = _shared_domain(owners.get(to_term(domain), [])) or domain
        for term in map(to_term, words):
            meanings[term] = replace(meanings[term], domain=name, weight=meanings[term].weight or HINT_WEIGHT)


def _add_scenes(meanings: defaultdict[str, Meaning], catalog: Catalog, owners: dict[str, list[Scene]]) -> None:
    whole = {term for scene in catalog.scenes for term in whole_terms(scene)}
    domains = {to_term(_domain(scene)): _domain(scene) for scene in catalog.scenes}
    entities = {to_term(segment): segment for scene in catalog.scenes for segment in scene.name.split("/")[1:]}
    for term, scenes in owners.items():
        domain = domains.get(term) or _shared_domain(scenes) if term in whole else None
        meanings[term] = Meaning(
            intent=meanings[term].intent,
            entity=entities.get(term) or meanings[term].entity,
            domain=domain or meanings[term].domain,
            weight=round((1 if term in whole else HINT_WEIGHT) / len(scenes), 3),
        )


def _with_its_words(term: str, meanings: dict[str, Meaning]) -> Meaning:
    """A phrase hides the words inside it, so "cancel order" has to carry their intent and entity."""
    parts = [meanings[part] for part in (term, *term.split()) if part in meanings]
    intent = next((part.intent for part in parts if part.intent), None)
    entity = next((part.entity for part in parts if part.entity), None)
    return replace(parts[0], intent=intent, entity=entity)


def _domain(scene: Scene) -> str:
    return scene.name.partition("/")[0]


def _shared_domain(scenes: list[Scene]) -> str | None:
    domains = set(map(_domain, scenes))
    return domains.pop() if len(domains) == 1 else None
