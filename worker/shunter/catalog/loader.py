"""Loading and validating a catalogue's folder."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from shunter.catalog.files import read_text
from shunter.catalog.model import Catalog, Config, Row, Scene
from shunter.catalog.rows import read_rows
from shunter.catalog.rule_validation import rule_problems, scene_condition_problems
from shunter.catalog.section import Section
from shunter.catalog.validation import Problems, blank_items, config_problems, scene_problems, validate
from shunter.catalog.yaml_document import Document
from shunter.errors import CatalogError
from shunter.text import printable

log = logging.getLogger(__name__)

FORMAT = 1
SCENES = "scenes"
LEARNED = "learned.jsonl"
_SUFFIXES = (".yaml", ".yml")


class Rejects(Section):
    """The content of rejects.yaml."""

    examples: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()


def load_catalog(folder: Path) -> Catalog:
    """Return the catalogue in a folder. Raise `CatalogError`, with the file and line, at the first mistake."""
    if not yaml_file(folder, "catalog").is_file():
        if parent := enclosing_catalog(folder):
            raise CatalogError(f"{folder} is part of a catalogue; give its folder, {parent}")
        raise CatalogError(f"{folder} is not a folder with a catalog.yaml; make one with 'shunter init' or 'import'")
    catalog = parse_catalog(folder, read_sources(folder))
    if not (catalog.scenes or catalog.config.repos):
        raise CatalogError(f"{folder / SCENES} holds no scene; add a .yaml file there, or run 'shunter import'")
    return catalog.model_copy(update={"learned": _learned(folder / LEARNED, {s.name for s in catalog.scenes})})


def enclosing_catalog(path: Path) -> Path | None:
    """Return the folder of the catalogue that `path` is inside, if it is one of its files or under `scenes`."""
    folders = [part.parent for part in (path, *path.parents) if part.name == SCENES or part.is_file()]
    return next((folder for folder in folders if yaml_file(folder, "catalog").is_file()), None)


def yaml_file(folder: Path, stem: str) -> Path:
    """Return whichever of STEM.yaml and STEM.yml exists, or STEM.yaml if neither does."""
    paths = [folder / (stem + suffix) for suffix in _SUFFIXES]
    if all(map(Path.exists, paths)):
        raise CatalogError(f"both {paths[0]} and {paths[1]} exist; keep one")
    return next(filter(Path.exists, paths), paths[0])


def read_sources(folder: Path) -> dict[Path, str]:
    """Return the text of each of the catalogue's YAML files.

    Hidden files are skipped: editors and mounted volumes keep their locks and copies under such names.
    """
    scenes = [
        path
        for path in sorted((folder / SCENES).rglob("*"))
        if path.suffix.lower() in _SUFFIXES and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    paths = [yaml_file(folder, "catalog"), yaml_file(folder, "rejects"), *scenes]
    return {path: read_text(path) for path in paths if path.exists()}


def scene_paths(folder: Path, sources: Iterable[Path]) -> list[Path]:
    """Return the paths of the scene files, in the order of `Catalog.scenes`."""
    return sorted(path for path in sources if path.parent != folder)


def parse_catalog(folder: Path, sources: Mapping[Path, str]) -> Catalog:
    """Validate the texts of a catalogue's YAML files and return the catalogue, without its learned rows."""

    def document(path: Path) -> Document:
        return Document.parse(path, sources.get(path, ""))

    deliveries: dict[str, str] = {}
    config_document = document(yaml_file(folder, "catalog"))
    config = _config(config_document, deliveries)
    scenes = _scenes(map(document, scene_paths(folder, sources)), config, deliveries)
    _raise_first(config_document, rule_problems(config.rules, scenes, config_document))
    rejects = _rejects(document(yaml_file(folder, "rejects")))
    return Catalog(
        folder=folder, config=config, scenes=scenes, rejects=rejects.examples, generated_rejects=rejects.generated
    )


def _config(document: Document, deliveries: dict[str, str]) -> Config:
    content = document.mapping()
    version = content.pop("format", None)
    if version not in (None, str(FORMAT)):
        raise document.error(("format",), f"this release reads format {FORMAT}, not {version}; upgrade Shunter")
    config = validate(Config, content, document)
    if version is None:
        raise document.error((), f"format is missing; add the line 'format: {FORMAT}'")
    _raise_first(document, config_problems(config, deliveries))
    return config


def _scenes(documents: Iterable[Document], config: Config, deliveries: dict[str, str]) -> tuple[Scene, ...]:
    scenes = []
    defined_at: dict[str, str] = {}
    for document in documents:
        scene = validate(Scene, document.mapping(), document)
        if scene.name in defined_at:
            raise document.error(("name",), f"duplicate scene name {scene.name!r}, first at {defined_at[scene.name]}")
        _raise_first(document, scene_condition_problems(scene, document))
        _raise_first(document, scene_problems(scene, config, deliveries))
        defined_at[scene.name] = document.where(("name",))
        scenes.append(scene)
    return tuple(scenes)


def _rejects(document: Document) -> Rejects:
    rejects = validate(Rejects, document.mapping(), document)
    _raise_first(document, blank_items("examples", rejects.examples))
    _raise_first(document, blank_items("generated", rejects.generated))
    return rejects


def _learned(path: Path, names: set[str]) -> tuple[Row, ...]:
    rows = read_rows(path).rows if path.exists() else ()
    deleted = {row.scene for row in rows if row.scene is not None} - names
    if deleted:
        log.warning(
            printable(f"{path}: ignoring the rows of scenes that no longer exist: {', '.join(sorted(deleted))}")
        )
    return tuple(row for row in rows if row.scene not in deleted)


def _raise_first(document: Document, problems: Problems) -> None:
    if problem := next(problems, None):
        raise document.error(*problem)
