"""Reading what `shunter import` is given: labelled rows, other routers' files and agents' descriptions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shunter.catalog.agent_descriptions import (
    AgentCard,
    as_cards,
    as_tools,
    fetch_card,
    is_url,
    read_descriptions,
    read_json,
)
from shunter.catalog.model import Row
from shunter.catalog.other_routers import Route, holds_routes, rasa_files, read_routes
from shunter.catalog.rows import read_rows, scene_of
from shunter.catalog.tables import MissingColumns
from shunter.errors import CatalogError
from shunter.origin import CARD_ORIGIN, Origin
from shunter.text import clean, counted


@dataclass
class Imported:
    """What was read from the sources.

    Attributes:
        rows: The examples and rejects.
        descriptions: The description of each scene that has one.
        replacing: The scenes whose description replaces the catalogue's, since it comes from a list of descriptions.
        cards: The card that each skill's scene comes from.
        notes: What was skipped, for the user.
    """

    rows: list[Row] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    replacing: set[str] = field(default_factory=set)
    cards: dict[str, AgentCard] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_imports(sources: Sequence[str | Path], text_column: str = "text", scene_column: str = "scene") -> Imported:
    """Read files, Rasa folders and the URLs of agent cards. Raise `CatalogError` if they hold nothing to import."""
    imported = Imported()
    for source in sources:
        if is_url(str(source)):
            _add_card(imported, fetch_card(str(source)))
        elif Path(source).is_dir() and (files := rasa_files(Path(source))):
            for path in files:
                _add_router(imported, path, in_folder=True)
        else:
            _add_file(imported, Path(source), text_column, scene_column)
    if not (imported.rows or imported.descriptions):
        problem = "there is nothing to import: no row has both a text and a label, and no scene a description"
        raise CatalogError("\n".join([problem, *imported.notes]))
    return imported


def _add_file(imported: Imported, path: Path, text_column: str, scene_column: str) -> None:
    if holds_routes(path):
        _add_router(imported, path, in_folder=False)
        return
    # Whoever names the columns has a row file.
    content = read_json(path) if (text_column, scene_column) == ("text", "scene") else None
    if cards := as_cards(content, str(path)):
        for card in cards:
            _add_card(imported, card)
    elif tools := as_tools(content, str(path)):
        imported.replacing.update(_add_routes(imported, tools, path))
    else:
        _add_table(imported, path, text_column, scene_column)


def _add_table(imported: Imported, path: Path, text_column: str, scene_column: str) -> None:
    """Add a table's examples, its descriptions, or both."""
    try:
        file = read_rows(path, text_column, scene_column)
    except MissingColumns as no_examples:
        try:
            described = read_descriptions(path, scene_column)
        except MissingColumns:
            raise MissingColumns(f"{no_examples}. For descriptions, the header is 'scene,description'") from None
        imported.replacing.update(_add_routes(imported, described, path))
        return
    imported.rows += file.rows
    if file.unlabelled:
        skipped = counted(file.unlabelled, "row")
        imported.notes.append(f"{path}: skipped {skipped} with a blank label (out of scope is the label 'none')")
    if file.textless:
        imported.notes.append(f"{path}: skipped {counted(file.textless, 'row')} with a blank text")
    # Beside a text, that column may be missing, or be a ticket's body and differ from row to row.
    with suppress(CatalogError):
        if text_column.casefold() != "description":
            described = read_descriptions(path, scene_column)
            _add_routes(imported, [route for route in described if route.description and scene_of(route.name)], path)


def _add_router(imported: Imported, path: Path, in_folder: bool) -> None:
    routes = read_routes(path, in_folder)
    if not routes:
        imported.notes.append(f"{path}: skipped, since it has no intents with examples")
    _add_routes(imported, routes, path)


def _add_card(imported: Imported, card: AgentCard) -> None:
    if not card.skills:
        imported.notes.append(f"the card of {card.name!r} lists no skills")
    for scene in _add_routes(imported, card.skills, f"the card of {card.name!r}", CARD_ORIGIN):
        other = imported.cards.setdefault(scene, card)
        if other != card:
            raise CatalogError(f"{other.name!r} and {card.name!r} both have the skill {scene!r}; change one's `id`")
        imported.replacing.add(scene)


def _add_routes(imported: Imported, routes: Sequence[Route], source: str | Path, origin: Origin = ()) -> list[str]:
    """Add the routes' examples and descriptions, and return the names of their scenes."""
    scenes = []
    for route in routes:
        texts = list(filter(clean, route.examples))
        description = route.description.strip()
        if not clean(route.name) or not (texts or description):
            imported.notes.append(f"{source}: skipped {route.name!r}, which lacks a name or has nothing to match")
            continue
        scene = scene_of(route.name)
        if scene is None:
            imported.rows += [Row(text=text, scene=None) for text in texts or [description]]
            continue
        imported.rows += [Row(text=text, scene=scene, origin=origin) for text in texts]
        if description and imported.descriptions.setdefault(scene, description) != description:
            imported.notes.append(f"{source}: {scene!r} is described more than once, and the first description is kept")
        scenes.append(scene)
    return scenes
