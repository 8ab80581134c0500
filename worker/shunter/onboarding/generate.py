"""`shunter import --generate`: an LLM writes examples for thin scenes, and near misses for the rejects."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from shunter.catalog.files import locked
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Scene
from shunter.catalog.writer import CatalogDraft
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import LlmFailure, ShunterError
from shunter.llm.chat import Chat, strict_object
from shunter.llm.http_client import open_chat
from shunter.settings import Settings
from shunter.text import clean, counted, fold, printable

log = logging.getLogger(__name__)

# A scene with fewer examples than this is thin. Accuracy rises steeply up to about here.
_ENOUGH_EXAMPLES = 10
# The LLM is shown this many of the scenes that are most like the one it writes for.
_OTHER_SCENES = 30
# The most that is kept of one answer's lists, and the longest text that is kept or shown.
_MOST_TEXTS = 20
_LONGEST_TEXT = 600
# Writing takes a model far longer than choosing a scene does.
_CALL_SECONDS = 180
_CALL_TOKENS = 4096
# Few enough calls at once for a local server.
_THREADS = 4
# With this many failures and no answer the LLM is taken to be down.
_FAILURES_TO_STOP = 4

_PROMPT = files(__package__).joinpath("examples_prompt.txt").read_text(encoding="utf-8")
_TEXTS = {"type": "array", "items": {"type": "string"}}
_SCHEMA = strict_object(examples=_TEXTS, near_misses=_TEXTS)


@dataclass(frozen=True, slots=True)
class Generated:
    """How many examples and rejects were saved, for how many scenes, and why each other thin scene got none."""

    examples: int
    rejects: int
    scenes: int
    failures: dict[str, str]


@dataclass(frozen=True, slots=True)
class _Written:
    examples: list[str]
    near_misses: list[str]


def open_writing_chat(settings: Settings) -> Chat:
    """Return the LLM with limits that suit writing. Raises ShunterError if none is set."""
    limits = {
        "llm_timeout": max(settings.llm_timeout, _CALL_SECONDS),
        "llm_max_tokens": max(settings.llm_max_tokens, _CALL_TOKENS),
    }
    chat = open_chat(settings.model_copy(update=limits))
    if chat is None:
        raise ShunterError("--generate needs an LLM; set SHUNTER_LLM_URL and SHUNTER_LLM_MODEL")
    return chat


def thin_scenes(catalog: Catalog) -> list[Scene]:
    """Return the scenes that text can lead to, and that have few examples by people."""
    real = Counter(row.scene for row in catalog.rows())
    return [
        scene
        for scene in catalog.scenes
        if scene.matches_text(catalog.config.rules) and real[scene.name] < _ENOUGH_EXAMPLES
    ]


def generate_examples(folder: Path, chat: Chat, settings: Settings, new_languages: Sequence[str] = ()) -> Generated:
    """Have the LLM write for each thin scene, and save what it wrote.

    A scene that has generated examples gets more only in `new_languages`, so a second run asks for what is missing.
    """
    catalog = load_catalog(folder)
    scenes = [scene for scene in thin_scenes(catalog) if new_languages or not scene.generated]
    if not scenes:
        return Generated(0, 0, 0, {})
    log.info(f"Asking {chat.model} to write examples for {counted(len(scenes), 'scene')}.")
    neighbours = _neighbours(catalog, settings)
    written: dict[str, _Written] = {}
    failures: dict[str, str] = {}

    def write(scene: Scene) -> None:
        if len(failures) >= _FAILURES_TO_STOP and not written:
            failures[scene.name] = next(iter(failures.values()))
            return
        languages = new_languages if scene.generated else catalog.config.languages
        try:
            written[scene.name] = _ask(chat, catalog, scene, neighbours[scene.name], languages)
        except LlmFailure as failure:
            failures[scene.name] = str(failure)

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(write, scenes))
    return _save(folder, dict(sorted(written.items())), failures)


def _neighbours(catalog: Catalog, settings: Settings) -> dict[str, list[Scene]]:
    """Return, for each scene, the others whose names and descriptions are most like its own."""
    scenes = catalog.scenes
    vectors = prepare_encoder(catalog, settings).encode([f"{scene.name}: {scene.description}" for scene in scenes])
    nearest = {}
    for scene, vector in zip(scenes, vectors, strict=True):
        ranked = [scenes[at] for at in np.argsort(-(vectors @ vector))[: _OTHER_SCENES + 1]]
        nearest[scene.name] = [other for other in ranked if other is not scene]
    return nearest


def _ask(chat: Chat, catalog: Catalog, scene: Scene, others: Sequence[Scene], languages: Sequence[str]) -> _Written:
    """Ask once for each language. Raises LlmFailure."""
    redact = catalog.redactor
    written = _Written([], [])
    for language in languages or [""]:
        question = {
            "scene": scene.name,
            "description": scene.description,
            "examples": [redact(text)[:_LONGEST_TEXT] for text in scene.examples],
            "other_scenes": {other.name: other.description[:_LONGEST_TEXT] for other in others},
            "language": language or None,
        }
        deadline = time.time() + 2 * _CALL_SECONDS
        answer = chat.ask(_PROMPT, orjson.dumps(question).decode(), _SCHEMA, deadline, _has_examples)
        written.examples.extend(map(redact, _texts(answer["examples"])))
        written.near_misses.extend(map(redact, _texts(answer.get("near_misses"))))
    return written


def _has_examples(answer: dict[str, Any]) -> bool:
    return bool(_texts(answer.get("examples")))


def _texts(items: Any) -> list[str]:
    """Return the usable texts of a list in the LLM's answer."""
    if not isinstance(items, list):
        return []
    texts = [printable(item) for item in items if isinstance(item, str) and len(item) <= _LONGEST_TEXT]
    return list(filter(clean, texts))[:_MOST_TEXTS]


def _save(folder: Path, written: dict[str, _Written], failures: dict[str, str]) -> Generated:
    """Save the texts that are new. One that was written for two scenes tells neither apart, so it is dropped."""
    with locked(folder):
        draft = CatalogDraft(folder)
        catalog = draft.catalog()
        known = {fold(row.text) for row in catalog.rows()}
        known.update(fold(text) for scene in catalog.scenes for text in scene.generated)
        scenes_of = Counter(key for one in written.values() for key in set(map(fold, one.examples)))
        counts = []
        for name in written.keys() & catalog.by_name.keys():
            new = {fold(text): text for text in written[name].examples}
            examples = [text for key, text in new.items() if scenes_of[key] == 1 and key not in known]
            if examples:
                draft.set_generated(name, [*catalog.by_name[name].generated, *examples])
                counts.append(len(examples))
            else:
                failures[name] = "the LLM wrote nothing that other scenes do not have too"
        known.update(scenes_of, map(fold, catalog.generated_rejects))
        near_misses = {fold(text): text for one in written.values() for text in one.near_misses}
        rejects = [text for key, text in near_misses.items() if key not in known]
        if rejects:
            draft.set_generated(None, [*catalog.generated_rejects, *rejects])
        draft.save()
    return Generated(sum(counts), len(rejects), len(counts), failures)
