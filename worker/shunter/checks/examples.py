"""The checks that need no encoder."""

from collections import defaultdict
from pathlib import Path

from shunter.catalog.model import Catalog, Row
from shunter.catalog.twins import with_twins_merged
from shunter.layers.exact import ExactMatcher
from shunter.layers.findings import ExactMatch
from shunter.reading.message import read_message
from shunter.text import counted, fold, quoted

MIN_EXAMPLES = 5


def written_rows(catalog: Catalog) -> list[Row]:
    """Return the examples and rejects as the router reads them, with twin scenes as one and no learned rows."""
    rows = with_twins_merged(catalog).model_copy(update={"learned": ()}).rows()
    return [row.model_copy(update={"text": read_message(row.text).text}) for row in rows]


def label(scene: str | None) -> str:
    return "rejects" if scene is None else scene


def scenes_with_few_examples(catalog: Catalog) -> list[str]:
    """Describe each scene that has too few examples, generated ones included."""
    scenes = [scene for scene in catalog.scenes if scene.matches_text(catalog.config.rules)]
    sizes = sorted((len(set(map(fold, scene.examples + scene.generated))), scene.name) for scene in scenes)
    return [f"{name} has {size}" for size, name in sizes if size < MIN_EXAMPLES]


def conflicting_labels(catalog: Catalog) -> list[str]:
    """Describe each text that is an example of two scenes, or both an example and a reject."""
    texts: dict[str, dict[str | None, str]] = defaultdict(dict)
    for row in written_rows(catalog):
        texts[fold(row.text)][row.scene] = row.text
    return [
        f"{quoted(next(iter(spellings.values())))} is in {' and '.join(map(label, spellings))}"
        for spellings in texts.values()
        if len(spellings) > 1
    ]


def overbroad_rules(catalog: Catalog) -> list[str]:
    """Describe each pattern or keyword that matches another scene's examples, or a reject."""
    without_examples = tuple(scene.model_copy(update={"examples": ()}) for scene in with_twins_merged(catalog).scenes)
    rules = ExactMatcher(Catalog(folder=catalog.folder, scenes=without_examples))
    caught: dict[ExactMatch, list[Row]] = defaultdict(list)
    for row in written_rows(catalog):
        for hit in dict.fromkeys(rules.hits(row.text)):
            if hit.scene != row.scene:
                caught[hit].append(row)
    return [
        f"{hit.rule} of {hit.scene} matches {counted(len(rows), 'example')}, "
        f"such as {quoted(rows[0].text)} in {label(rows[0].scene)}"
        for hit, rows in sorted(caught.items(), key=lambda item: -len(item[1]))
    ]


def missing_repos(catalog: Catalog) -> list[str]:
    folders = {name: catalog.folder / Path(path).expanduser() for name, path in catalog.config.repos.items()}
    return [f"{name}: {folder.resolve()} is not a folder" for name, folder in folders.items() if not folder.is_dir()]
