"""Builds the vocabulary of keyword analysis from the lexicons and a catalogue's scene names and keywords."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import yaml

from shunter.catalog.model import Catalog, Lexicon, Scene
from shunter.layers.keyword.terms import scene_terms, singular_or_plural, to_term, whole_terms
from shunter.messages import Intent

# A word that is only part of a name, or that only the lexicon knows, is half the evidence of a whole keyword:
# it takes two such words to reach the least score that can win.
HINT_WEIGHT = 0.5


@dataclass(frozen=True, slots=True)
class Meaning:
    """What a term adds to an analysis. `weight` is its weight as a keyword, or 0 if it is not one."""

    intent: Intent | None = None
    entity: str | None = None
    domain: str | None = None
    weight: float = 0.0


def build_vocabulary(catalog: Catalog) -> dict[str, Meaning]:
    """Return the meaning of each known term.

    The catalogue's names and keywords override the built-in lexicon, and its own lexicon overrides both.
    """
    scenes_by_term: defaultdict[str, list[Scene]] = defaultdict(list)
    for scene in catalog.scenes:
        for term in scene_terms(scene):
            scenes_by_term[term].append(scene)
    meanings: defaultdict[str, Meaning] = defaultdict(Meaning)
    _add_lexicon(meanings, _built_in(), scenes_by_term)
    _add_scenes(meanings, catalog, scenes_by_term)
    _add_lexicon(meanings, catalog.config.lexicon, scenes_by_term)
    known = {term: _inherit_from_words(term, meanings) for term in meanings if term}
    return {singular_or_plural(term): meaning for term, meaning in known.items()} | known


@cache
def _built_in() -> Lexicon:
    return Lexicon.model_validate(yaml.safe_load(files(__package__).joinpath("lexicon.yaml").read_bytes()))


def _add_lexicon(meanings: defaultdict[str, Meaning], lexicon: Lexicon, scenes_by_term: dict[str, list[Scene]]) -> None:
    for intent, words in lexicon.intents.items():
        for term in map(to_term, words):
            meanings[term] = replace(meanings[term], intent=intent)
    for entity, words in lexicon.entities.items():
        for term in map(to_term, words):
            meanings[term] = replace(meanings[term], entity=entity, weight=meanings[term].weight or HINT_WEIGHT)
    for domain, words in lexicon.domains.items():
        # With a scene `payment_follow_up`, the word "payment" names that scene's domain instead of a second domain.
        name = _shared_domain(scenes_by_term.get(to_term(domain), [])) or domain
        for term in map(to_term, words):
            meanings[term] = replace(meanings[term], domain=name, weight=meanings[term].weight or HINT_WEIGHT)


def _add_scenes(meanings: defaultdict[str, Meaning], catalog: Catalog, scenes_by_term: dict[str, list[Scene]]) -> None:
    whole = {term for scene in catalog.scenes for term in whole_terms(scene)}
    domains = {to_term(_domain(scene)): _domain(scene) for scene in catalog.scenes}
    entities = {to_term(segment): segment for scene in catalog.scenes for segment in scene.name.split("/")[1:]}
    for term, scenes in scenes_by_term.items():
        domain = domains.get(term) or _shared_domain(scenes) if term in whole else None
        meanings[term] = Meaning(
            intent=meanings[term].intent,
            entity=entities.get(term) or meanings[term].entity,
            domain=domain or meanings[term].domain,
            weight=round((1 if term in whole else HINT_WEIGHT) / len(scenes), 3),
        )


def _inherit_from_words(term: str, meanings: dict[str, Meaning]) -> Meaning:
    """Return the meaning of a term, with any missing intent or entity taken from its words.

    A phrase such as "cancel order" is matched instead of its words, so it has to carry their meaning.
    """
    parts = [meanings[part] for part in (term, *term.split()) if part in meanings]
    intent = next((part.intent for part in parts if part.intent), None)
    entity = next((part.entity for part in parts if part.entity), None)
    return replace(parts[0], intent=intent, entity=entity)


def _domain(scene: Scene) -> str:
    return scene.name.partition("/")[0]


def _shared_domain(scenes: list[Scene]) -> str | None:
    """Return the domain that all the scenes have in common, or None."""
    domains = set(map(_domain, scenes))
    return domains.pop() if len(domains) == 1 else None
