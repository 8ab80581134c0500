from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.catalog.loader import load_catalog, read_sources
from shunter.catalog.model import Row
from shunter.catalog.samples import create_catalog
from shunter.catalog.writer import CatalogDraft, add_rows, set_option
from shunter.catalog.yaml_edits import with_items
from shunter.errors import CatalogError

LAYOUTS = [
    "name: a  # note\nexamples:\n  - é😀\n  - old  # remark\n\n# about the queue\nqueue: q\n",
    "name: a\nexamples:\n- old",
    "examples:\n    -   |\n        old\n        log\n\nname: a\n",
    "name: a\nexamples: [old, 'x]',]  # note\nqueue: q\n",
    "name: a\nexamples: []\nqueue: q\n",
    "name: a\nexamples:  # none yet\nqueue: q\n",
    "name: a\nkeywords: [k]\n# last words",
    '{"name": "a", "examples": ["old"]}',
    "{name: a}",
]


@pytest.fixture
def folder(tmp_path):
    create_catalog(tmp_path / "catalog")
    return tmp_path / "catalog"


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.text(min_size=1) | st.sampled_from(["no", "007", "a: b", "a #b", "- x", "a, b"]), min_size=1))
def test_any_text_can_be_appended_in_any_layout_and_comments_survive(layout, texts):
    before, edited = yaml.safe_load(layout), with_items(Path("a.yaml"), layout, "examples", texts)
    assert yaml.safe_load(edited) == before | {"examples": [*(before.get("examples") or ()), *texts]}
    assert all(line[line.index("#") :] in edited for line in layout.splitlines() if "#" in line)


def test_rows_go_to_their_scene_a_new_one_or_the_rejects_and_only_once(folder):
    rows = [Row(text="Bill me", scene="Billing"), Row(text="ship it", scene="shipping"), Row(text="yo", scene=None)]
    assert add_rows(folder, [*rows, Row(text="bill  me", scene="billing")]) == 3
    assert add_rows(folder, rows) == 0
    catalog = load_catalog(folder)
    assert catalog.by_name["billing"].examples[-1] == "Bill me"
    assert catalog.by_name["shipping"].examples == ("ship it",)
    assert catalog.rejects[-1] == "yo"


def test_any_label_gets_a_safe_file_of_its_own(tmp_path):
    labels = [
        "user/login",
        "user-login",
        "USER:login",
        "..",
        "../../up",
        "/abs",
        "پرداخت",
        "CON",
        "?",
        "é" * 300,
        "yes",
    ]
    add_rows(tmp_path / "new", [Row(text=f"text {at}", scene=label) for at, label in enumerate(labels)])
    assert set(load_catalog(tmp_path / "new").by_name) == set(labels)
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "catalog.yaml"]
    assert {path.parent for path in files} == {tmp_path / "new" / "scenes"}
    assert len({path.name.casefold() for path in files} - {"con.yaml"}) == len(labels)


def test_an_option_is_replaced_or_added_and_comments_survive(folder):
    path = folder / "catalog.yaml"
    path.write_text("format: 1\ngate:\n  threshold: 0.6\n\n# strict\nmax_error: 0.01  # agreed\n")
    for key, value in {"gate": "calibrated", "max_error": 0.05, "encoder": "other"}.items():
        set_option(folder, key, value)
    assert path.read_text() == "format: 1\ngate: calibrated\n\n# strict\nmax_error: 0.05  # agreed\nencoder: other\n"


def test_a_change_that_would_not_load_is_not_written(folder):
    before = read_sources(folder)
    with pytest.raises(CatalogError, match="max_error"):
        set_option(folder, "max_error", 5)
    assert read_sources(folder) == before


def test_a_file_that_someone_edited_meanwhile_is_not_overwritten(folder):
    draft = CatalogDraft(folder)
    draft.add([Row(text="one", scene="billing")])
    (folder / "scenes/billing.yaml").write_text("name: billing\nexamples: [edited]\n")
    with pytest.raises(CatalogError, match=r"billing\.yaml changed"):
        draft.save()
    assert load_catalog(folder).by_name["billing"].examples == ("edited",)


def test_a_list_shared_by_an_alias_is_refused_and_not_changed_for_both_keys():
    with pytest.raises(CatalogError, match="cannot edit 'examples'"):
        with_items(Path("a.yaml"), "examples: &same [old]\nkeywords: *same\n", "examples", ["new"])
