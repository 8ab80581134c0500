"""A small shop whose traffic is made from templates. Texts and labels are model-written."""

import json
import shutil
from itertools import product

import pytest

from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows
from tests.row_files import write_rows

THINGS = "lamp sofa kettle jacket phone bike desk rug camera pillow watch chair mirror tent drill".split()  # noqa: SIM905
WORDINGS = {
    "tracking": ["where is the {} I ordered", "when will my {} arrive", "has my {} been shipped yet"],
    "refunds": ["I want my money back for the {}", "please refund the {}", "how do I get a refund on my {}"],
    "repairs": ["my {} is broken, can you fix it", "the {} needs repairing", "who can mend my damaged {}"],
}
UNRELATED = ["who rules {}", "what is the weather in {}", "sing me a song about {}", "how tall are the mountains of {}"]


def requests(things):
    return [
        Row(text=wording.format(thing), scene=scene)
        for scene, wordings in WORDINGS.items()
        for wording, thing in product(wordings, things)
    ]


@pytest.fixture(scope="session")
def examples():
    return requests(THINGS[:3])


@pytest.fixture(scope="session")
def traffic():
    """108 rows in scope and 12 out of it."""
    unrelated = [Row(text=form.format(land), scene=None) for form, land in product(UNRELATED, ["Peru", "Chad", "Laos"])]
    return requests(THINGS[3:]) + unrelated


@pytest.fixture
def shop(home, examples):
    """Always the same folder, so that its examples are embedded once."""
    folder = home / "shop"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "catalog.yaml").write_text("format: 1\nmax_error: 0.1  # the shop's budget\n")
    add_rows(folder, examples)
    return folder


@pytest.fixture
def file_of(tmp_path):
    def write(rows, name="rows.jsonl"):
        write_rows(tmp_path / name, rows)
        return tmp_path / name

    return write


@pytest.fixture
def evaluate(cli):
    def run(file, folder):
        result = cli("eval", file, "--catalog", folder, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out) | {"stderr": result.err}

    return run
