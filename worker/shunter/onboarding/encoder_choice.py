"""Choosing the encoder for a catalogue that names none."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from shunter.catalog.files import locked
from shunter.catalog.model import MULTILINGUAL_ENCODER, Catalog
from shunter.catalog.writer import CatalogDraft
from shunter.encoders.language import needs_multilingual
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import CatalogError
from shunter.settings import Settings
from shunter.text import printable

log = logging.getLogger(__name__)

_LANGUAGE = re.compile(r"[^\W\d_][\w-]{1,29}")
_ENGLISH = re.compile(r"(en|eng|english)([_-].*)?", re.IGNORECASE)


def parse_languages(values: Sequence[str]) -> tuple[str, ...]:
    """Return the languages in values such as "en,pt-BR" or "Persian". Raises CatalogError for anything else."""
    languages = [word for value in values for word in re.split(r"[,;\s]+", value) if word]
    for language in languages:
        if not _LANGUAGE.fullmatch(language):
            raise CatalogError(f"--languages takes codes or names, such as en,pt-BR, not {printable(language, 40)!r}")
    return tuple(dict.fromkeys(languages))


def added_languages(folder: Path, languages: Sequence[str]) -> list[str]:
    """Return those that the catalogue in `folder` lacks. One that names no language is taken to have English."""
    own = CatalogDraft(folder).catalog().config.languages
    if own:
        return [language for language in languages if language not in own]
    return [language for language in languages if not _ENGLISH.fullmatch(language)]


def set_languages(folder: Path, languages: Sequence[str]) -> None:
    """Set a catalogue's `languages` and, if they need it and it names no encoder, the multilingual one."""
    with locked(folder):
        draft = CatalogDraft(folder)
        draft.set_languages(languages)
        if not (_only_english(languages) or draft.has_option("encoder")):
            draft.set_option("encoder", MULTILINGUAL_ENCODER)
        draft.save()


def choose_encoder(draft: CatalogDraft, settings: Settings) -> str | None:
    """Return the multilingual encoder if the catalogue needs it and names no encoder, and otherwise None.

    Raises:
        CatalogError: The encoder that the catalogue will have cannot be loaded.
    """
    catalog = draft.catalog()
    if draft.has_option("encoder") or not _is_multilingual(catalog, settings):
        prepare_encoder(catalog, settings)
        return None
    log.info(f"Not all of this catalogue is in English, so its encoder is {MULTILINGUAL_ENCODER}.")
    draft.set_option("encoder", MULTILINGUAL_ENCODER)
    prepare_encoder(draft.catalog(), settings)
    return MULTILINGUAL_ENCODER


def _only_english(languages: Sequence[str]) -> bool:
    return all(map(_ENGLISH.fullmatch, languages))


def _is_multilingual(catalog: Catalog, settings: Settings) -> bool:
    if not _only_english(catalog.config.languages):
        return True
    texts = [text for scene in catalog.scenes for text in scene.examples or (scene.description,)]
    return needs_multilingual(texts, prepare_encoder(catalog, settings))
