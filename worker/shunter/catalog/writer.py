"""Editing a catalogue's files. Nothing is written unless the edited catalogue is valid."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from shunter.catalog.example_origins import origins_file
from shunter.catalog.files import locked, write_together
from shunter.catalog.loader import FORMAT, SCENES, parse_catalog, read_sources, scene_paths, yaml_file
from shunter.catalog.model import Catalog, Row
from shunter.catalog.rows import resolve_labels
from shunter.catalog.yaml_document import Document
from shunter.catalog.yaml_edits import with_items, with_only_items, with_value, without_items
from shunter.errors import CatalogError
from shunter.text import fold

# At up to four bytes a character, this fits the 255 bytes of a file name, with room for a number and an ending.
_MAX_STEM = 50
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


class CatalogDraft:
    """Edits to a catalogue, which need not exist yet, held in memory until `save`.

    Create and save it under `locked(folder)`, so that two writers take turns.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._config = yaml_file(folder, "catalog")
        self._saved = read_sources(folder)
        self._sources = {self._config: f"format: {FORMAT}\n", **self._saved}
        self._added: list[Row] = []
        self._switched_off: dict[Path, str] = {}
        self._paths = dict(zip(self.catalog().by_name, scene_paths(folder, self._sources), strict=True))

    def catalog(self) -> Catalog:
        return parse_catalog(self._folder, self._sources)

    def set_option(self, key: str, value: str | float) -> None:
        self._sources[self._config] = with_value(self._config, self._sources[self._config], key, value)

    def has_option(self, key: str) -> bool:
        """Return whether catalog.yaml has this key, as against leaving it to its default."""
        return key in Document.parse(self._config, self._sources[self._config]).mapping()

    def set_languages(self, languages: Sequence[str]) -> None:
        self._set_items(self._config, "languages", languages)

    def add(self, rows: Sequence[Row]) -> int:
        """Add the rows that are new as examples or rejects, masked as `redact` says. Return their number."""
        catalog = self.catalog()
        new = _new_rows(resolve_labels(catalog.masked(rows), catalog), catalog)
        for name, added in new.items():
            path = self._path(name)
            texts = [row.full_text.strip() for row in added]
            self._sources[path] = with_items(path, self._sources.get(path, ""), "examples", texts)
            self._added += added
        return sum(map(len, new.values()))

    def set_scene(self, name: str, **values: str) -> None:
        """Set keys of a scene, such as its `description`. The scene is made if it does not exist."""
        path = self._path(name)
        for key, value in values.items():
            self._sources[path] = with_value(path, self._sources[path], key, value)

    def set_generated(self, name: str | None, texts: Sequence[str]) -> None:
        """Replace the generated examples of a scene or, for None, of the rejects."""
        self._set_items(self._path(name), "generated", texts)

    def remove_from(self, name: str, texts: Sequence[str]) -> None:
        """Remove these examples from one scene."""
        path = self._paths[name]
        self._sources[path] = without_items(path, self._sources[path], "examples", texts)

    def switch_off(self, name: str) -> Path:
        """Take a scene out of the catalogue by adding `.off` to the name of its file. Return that file."""
        path = self._paths.pop(name)
        self._switched_off[path] = self._sources.pop(path)
        return path

    def remove(self, matches: Callable[[str], bool]) -> tuple[int, list[Path]]:
        """Remove the examples and rejects that match. Return their number, and the files of scenes that are emptied.

        A scene with no way left to match is not valid, so `.off` is added to the name of its file.
        """
        catalog, removed = self.catalog(), 0
        scenes = dict(zip(scene_paths(self._folder, self._sources), catalog.scenes, strict=True))
        examples = {path: scene.examples for path, scene in scenes.items()}
        for path, texts in {yaml_file(self._folder, "rejects"): catalog.rejects, **examples}.items():
            if not (unwanted := list(filter(matches, texts))):
                continue
            removed += len(unwanted)
            self._sources[path] = without_items(path, self._sources[path], "examples", unwanted)
            if path in scenes and len(unwanted) == len(texts):
                emptied = scenes[path].model_copy(update={"examples": ()})
                if not (emptied.matches_text(catalog.config.rules) or emptied.matches_meta(catalog.config.rules)):
                    self.switch_off(emptied.name)
        return removed, list(self._switched_off)

    def save(self, other_files: Mapping[Path, str | bytes] | None = None) -> None:
        """Validate the edits, then write the changed files together with `other_files`.

        Raises:
            CatalogError: The result is not valid, or one of the changed files was edited since it was read.
        """
        self.catalog()
        changed = {path: text for path, text in self._sources.items() if text != self._saved.get(path)}
        # catalog.yaml is written last, so that a new folder does not load until all of it is there.
        config = {self._config: changed.pop(self._config)} if self._config in changed else {}
        with locked(self._folder):
            current = read_sources(self._folder)
            if stale := [path for path in changed | config if current.get(path) != self._saved.get(path)]:
                raise CatalogError(f"{stale[0]} changed while this command ran, so nothing was written; run it again")
            origins = origins_file(self._folder, self._added)
            write_together({**(other_files or {}), **origins, **self._switched_off, **changed, **config})
            for path in self._switched_off:
                path.replace(f"{path}.off")

    def _path(self, name: str | None) -> Path:
        """Return the file of a scene or, for None, of the rejects. A new scene gets one."""
        if name is None:
            return yaml_file(self._folder, "rejects")
        if name not in self._paths:
            # Switching the new scene off must not overwrite the file of one that was switched off earlier.
            earlier = [path.with_suffix("") for path in (self._folder / SCENES).glob("*.off")]
            taken = {path.stem.casefold() for path in (*self._paths.values(), *self._switched_off, *earlier)}
            path = self._folder / SCENES / f"{_unique_stem(name, taken)}.yaml"
            self._sources[path] = with_value(path, "", "name", name)
            self._paths[name] = path
        return self._paths[name]

    def _set_items(self, path: Path, key: str, items: Sequence[str]) -> None:
        self._sources[path] = with_only_items(path, self._sources.get(path, ""), key, items)


def add_rows(folder: Path, rows: Sequence[Row]) -> int:
    """Add each row as an example of its scene, or as a reject. Return how many were new."""
    with locked(folder):
        draft = CatalogDraft(folder)
        added = draft.add(rows)
        draft.save()
    return added


def set_option(folder: Path, key: str, value: str | float, other_files: Mapping[Path, str] | None = None) -> None:
    """Set a top-level key of catalog.yaml. It is written together with `other_files`, or nothing is."""
    with locked(folder):
        draft = CatalogDraft(folder)
        draft.set_option(key, value)
        draft.save(other_files)


def _new_rows(rows: Iterable[Row], catalog: Catalog) -> dict[str | None, list[Row]]:
    seen = {(row.scene, fold(row.full_text)) for row in catalog.rows()}
    new = defaultdict(list)
    for row in rows:
        if (key := (row.scene, fold(row.full_text))) not in seen:
            seen.add(key)
            new[row.scene].append(row)
    return new


def _unique_stem(name: str, taken: set[str]) -> str:
    """Return a file name for a scene that is valid on any system and not yet `taken`."""
    stem = "-".join(re.findall(r"\w+", fold(name)))[:_MAX_STEM] or "scene"
    return next(one for one in _numbered(stem) if one not in taken and not _WINDOWS_DEVICE.fullmatch(one))


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))
