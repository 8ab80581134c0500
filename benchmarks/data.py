"""The public data sets, as rows and as catalogues."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shunter.catalog.model import Catalog, Config, Row, Scene


def read_split(data: Path, name: str, split: str) -> list[Row]:
    with (Path(data) / name / f"{split}.jsonl").open(encoding="utf-8") as lines:
        return [Row(**json.loads(line)) for line in lines]


def catalog_of(rows: Iterable[Row], name: str, **config: Any) -> Catalog:
    """What `shunter import` makes of the rows. `name` stands for the folder, under which Chroma keeps the vectors."""
    examples = defaultdict(list)
    for row in rows:
        examples[row.scene].append(row.text)
    rejects = examples.pop(None, [])
    scenes = [Scene(name=scene, examples=texts) for scene, texts in sorted(examples.items())]
    return Catalog(folder=Path(name), config=Config(**config), scenes=scenes, rejects=rejects)
