"""`shunter import`: adding what was read to a catalogue."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shunter.catalog.agent_descriptions import AgentCard
from shunter.catalog.example_origins import example_hash, read_origins
from shunter.catalog.files import locked
from shunter.catalog.holdout import HOLDOUT, hold_out
from shunter.catalog.import_sources import Imported
from shunter.catalog.labels import label_key, scene_names
from shunter.catalog.loader import enclosing_catalog
from shunter.catalog.model import Catalog, Row, Scene
from shunter.catalog.rows import json_lines, read_rows
from shunter.catalog.writer import CatalogDraft
from shunter.errors import CatalogError
from shunter.origin import CARD_ORIGIN
from shunter.text import fold

# Labels that often mean "no scene", as `label_key` gives them and without hyphens. Each could also be a real scene, so
# they get a note and are not converted.
_CATCH_ALL_LABELS = {
    *("outofscope", "oos", "outofdomain", "ood", "offtopic", "other", "others", "misc", "unknown"),
    *("fallback", "nlufallback", "defaultfallbackintent", "nomatch", "nointent", "none", "null", "n/a", ""),
}


@dataclass(frozen=True, slots=True)
class ImportResult:
    """What an import did: the rows added, skipped as repeats and held out, the scenes made and changed, and notes."""

    added: int
    repeated: int
    held: int
    new_scenes: Sequence[str]
    updated_scenes: Sequence[str]
    notes: Sequence[str]


def import_into(
    imported: Imported,
    folder: Path,
    encoder: str | None = None,
    holdout: float = 0,
    languages: Sequence[str] = (),
    choose_encoder: Callable[[CatalogDraft], str | None] = lambda draft: None,
) -> ImportResult:
    """Add what was imported to the catalogue in `folder`, which need not exist.

    Args:
        imported: The rows, descriptions and cards.
        folder: The catalogue's folder.
        encoder: The encoder to set in catalog.yaml, if any.
        holdout: The share of each scene's rows to keep out of the catalogue.
        languages: The languages to set in catalog.yaml, if any.
        choose_encoder: Is called with the result before anything is written. It returns an encoder to set, if any,
            and may raise to stop the import.

    Raises:
        CatalogError: An argument or the resulting catalogue is not valid.
    """
    if parent := enclosing_catalog(folder):
        raise CatalogError(f"{folder} is part of a catalogue; give --into its folder, {parent}")
    if folder.exists() and not folder.is_dir():
        raise CatalogError(f"{folder} is a file; give --into a folder")
    if not 0 <= holdout < 1:
        raise CatalogError(f"--holdout is a fraction below 1, such as 0.2, not {holdout:g}")
    if encoder and Path(encoder).is_dir():
        # The user's path is relative to the working directory, but catalog.yaml's would be relative to the catalogue.
        encoder = str(Path(encoder).resolve())
    trial, _, _ = _draft_import(imported, folder, encoder, holdout, languages)
    # It may take minutes to fetch an encoder, so that runs without the lock and the files are then read again.
    encoder = choose_encoder(trial) or encoder
    with locked(folder):
        draft, other_files, result = _draft_import(imported, folder, encoder, holdout, languages)
        draft.save(other_files)
    return result


def _draft_import(
    imported: Imported, folder: Path, encoder: str | None, holdout: float, languages: Sequence[str]
) -> tuple[CatalogDraft, dict[Path, str], ImportResult]:
    """Return the edited catalogue, the other files to write with it, and the result. Nothing is written."""
    draft = CatalogDraft(folder)
    before = draft.catalog()
    labels = [row.scene for row in imported.rows if row.scene is not None]
    names = scene_names([*imported.cards, *labels, *imported.descriptions], before.by_name)
    if not (names or before.scenes or before.config.repos):
        raise CatalogError("every row is out of scope (null or 'none'), so there is no scene to make")

    rows = [row.model_copy(update={"scene": row.scene and names[row.scene]}) for row in before.masked(imported.rows)]
    held = hold_out(rows, holdout, before.rows(), _saved_holdout(folder)) if holdout else []
    held_texts = {fold(row.full_text) for row in held}
    kept = [row for row in rows if fold(row.full_text) not in held_texts]
    added = draft.add(kept)
    _set_descriptions(draft, before, imported, names)
    _remove_dropped_examples(draft, before, {names[label] for label in imported.cards}, rows)
    card_notes = _set_cards(draft, before, {names[label]: card for label, card in imported.cards.items()})
    if encoder is not None:
        draft.set_option("encoder", encoder)
    if languages:
        draft.set_languages(languages)

    after = draft.catalog().by_name
    new = sorted(after.keys() - before.by_name.keys())
    updated = [old.name for old in before.scenes if old.name in after and _is_updated(old, after[old.name])]
    notes = [*imported.notes, *card_notes, *_spelling_notes(names), *_catch_all_notes(new)]
    other_files = {folder / HOLDOUT: json_lines(held)} if holdout else {}
    return draft, other_files, ImportResult(added, len(kept) - added, len(held), new, updated, notes)


def _is_updated(old: Scene, new: Scene) -> bool:
    lost_examples = not set(old.examples) <= set(new.examples)
    return lost_examples or (old.description, old.url) != (new.description, new.url)


def _remove_dropped_examples(draft: CatalogDraft, before: Catalog, skills: set[str], rows: Sequence[Row]) -> None:
    """Remove the examples that a card once gave to these scenes, and that the imported rows no longer give them."""
    origins = read_origins(before.folder) if skills else {}
    listed = {(row.scene, fold(row.full_text)) for row in rows}
    for name in skills & before.by_name.keys():
        unlisted = [text for text in before.by_name[name].examples if (name, fold(text)) not in listed]
        dropped = [text for text in unlisted if origins.get(example_hash(text)) == CARD_ORIGIN]
        if dropped:
            draft.remove_from(name, dropped)


def _set_descriptions(draft: CatalogDraft, before: Catalog, imported: Imported, names: Mapping[str, str]) -> None:
    for label, description in imported.descriptions.items():
        old = before.by_name.get(names[label])
        if old is None or not old.description:
            draft.set_scene(names[label], description=description)
        elif label in imported.replacing and description != old.description:
            draft.set_scene(old.name, description=description)
            # They were written from the old description.
            draft.set_generated(old.name, ())


def _set_cards(draft: CatalogDraft, before: Catalog, cards: Mapping[str, AgentCard]) -> list[str]:
    """Deliver each skill's scene to its agent, and switch off those that a card no longer has. Return notes."""
    notes = []
    for name, card in cards.items():
        old = before.by_name.get(name)
        if old is None:
            draft.set_scene(name, card=card.name, deliver="a2a", url=card.url)
        elif old.card not in (None, card.name) and old.url != card.url:
            raise CatalogError(
                f"the scene {name!r} is a skill of {old.card!r}, and {card.name!r} has one with that `id`; "
                "change the id, or delete the scene's file"
            )
        elif old.deliver == "a2a":
            draft.set_scene(name, card=card.name, url=card.url)
        else:
            notes.append(f"{name!r} keeps `deliver: {old.deliver}`; `deliver: a2a` and `url` would reach its agent")
    agents = {(card.name, card.url) for card in cards.values()}
    agents |= {(old.card, old.url) for old in before.scenes if old.name in cards and old.card and old.url}
    for old in before.scenes:
        if (old.card, old.url) in agents and old.name not in cards:
            path = draft.switch_off(old.name)
            notes.append(f"{old.card!r} no longer has the skill {old.name!r}, so its file is now {path}.off")
    return notes


def _saved_holdout(folder: Path) -> Sequence[Row]:
    return read_rows(folder / HOLDOUT).rows if (folder / HOLDOUT).exists() else ()


def _catch_all_notes(names: Sequence[str]) -> list[str]:
    return [
        f"{name!r} became a scene with its own queue. If it means that no agent owns these texts, "
        "move them to rejects.yaml and delete its file; in a row file that label is 'none'"
        for name in names
        if _is_catch_all(name)
    ]


def _is_catch_all(name: str) -> bool:
    # Rasa writes a retrieval intent as `out_of_scope/other`, where the first part says what kind it is.
    keys = {label_key(part).replace("-", "") for part in (name, name.strip("/").partition("/")[0])}
    return any(key in _CATCH_ALL_LABELS or "outofscope" in key for key in keys)


def _spelling_notes(names: Mapping[str, str]) -> list[str]:
    merged = defaultdict(list)
    for label, name in names.items():
        if label != name:
            merged[name].append(repr(label))
    return [
        f"took {', '.join(labels)} to mean {name!r}: they differ only in case, spacing or a full stop"
        for name, labels in merged.items()
    ]
