import csv
import gc
import json
import resource
import time

import openpyxl
import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.errors import ShunterError
from shunter.labels.store import open_store
from shunter.review.clusters import collect_requests
from shunter.review.sheets.writing import write_sheet
from shunter.transport.traffic_sample import TrafficSample
from tests.row_files import write_rows

PASSWORDS = ["I forgot my portal password", "reset my portal password please", "how do I reset my password"]
FLIGHTS = ["did the cargo flight land already", "has the cargo flight landed"]
JOKE = "tell me a joke about penguins"
AWKWARD = ["=1+1", "+49 rates", "@team look", "007", "12:30", "'quoted", "[bold]x[/bold]", "two\nlines \uffff\x1b[2J"]


@pytest.fixture
def review(cli, folder):
    return lambda *arguments: cli("review", "--catalog", folder, *arguments)


@pytest.fixture
def traffic(see):
    see([*PASSWORDS, PASSWORDS[0].upper(), JOKE])
    see(FLIGHTS, "flight_status")


def waiting(folder, settings):
    return {request.text for request in open_store(folder, settings).waiting()}


def test_clusters_come_largest_first_with_their_size_and_nearest_scene(review, traffic, sample):
    listed = review("--list").out
    headings = [line for line in listed.splitlines() if line.startswith("Cluster")]
    assert [heading.split(": ")[1][0] for heading in headings] == ["4", "2", "1"]
    assert "nearest scene flight_status" in headings[1]
    assert "(llm: flight_status)" in listed
    assert sample.read() == []
    assert review("--list").out == listed


def test_a_crash_before_redis_forgets_loses_and_doubles_nothing(folder, settings, sample, traffic, monkeypatch):
    catalog, sampled = load_catalog(folder), sample.read()
    with monkeypatch.context() as patch:
        patch.setattr(TrafficSample, "forget", lambda *_: None)
        collect_requests(catalog, sample, settings)
    collect_requests(catalog, sample, settings)
    assert open_store(folder, settings).waiting() == sampled


def test_traffic_under_review_still_expires_and_corrections_do_not(folder, settings, sample, traffic, monkeypatch):
    sample.correct("keep me", "email")
    collect_requests(load_catalog(folder), sample, settings)
    later = time.time() + settings.sample_ttl + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert waiting(folder, settings) == {"keep me"}


def test_a_choice_replaces_what_was_learned_of_the_same_request(review, see, folder, tmp_path):
    write_rows(folder / "learned.jsonl", [Row(text=JOKE, scene="email", source="llm")])
    see([JOKE])
    (sheet := tmp_path / "r.csv").write_text(f"text,scene\n{JOKE},none\n")
    review("--apply", sheet)
    assert load_catalog(folder).learned == ()


def test_users_text_cannot_steer_the_terminal(review, see):
    see(AWKWARD)
    listed = review("--list").out
    assert "[bold]x[/bold]" in listed
    assert "\x1b" not in listed


def fill_in_workbook(path):
    book = openpyxl.load_workbook(path)
    for *_, scene, text in book.active.iter_rows(min_row=2):
        assert text.data_type == "s"
        scene.value = "odd"
    book.save(path)


def fill_in_csv(path):
    header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    assert all(row[-1][0].isalpha() or row[-1][0] == "'" for row in rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:-2], "odd", row[-1]] for row in rows)])


def fill_in_json(path):
    rows = map(json.loads, path.read_bytes().splitlines())
    path.write_text("".join(json.dumps(row | {"scene": "odd"}) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("name", "fill_in"), [("r.xlsx", fill_in_workbook), ("r.csv", fill_in_csv), ("r.jsonl", fill_in_json)]
)
def test_cells_stay_text_on_their_way_through_a_file(review, see, folder, settings, tmp_path, name, fill_in):
    see(AWKWARD)
    assert review("--export", tmp_path / name).code == 0
    assert "Added 0 examples" in review("--apply", tmp_path / name).out
    fill_in(tmp_path / name)
    assert "New scene odd" in review("--apply", tmp_path / name).err
    assert set(load_catalog(folder).by_name["odd"].examples) == {*AWKWARD[:-1], "two lines \ufffd\ufffd[2J"}
    assert waiting(folder, settings) == set()
    assert "Added 0 examples" in review("--apply", tmp_path / name).out


def test_an_export_does_not_overwrite_answers(review, traffic, tmp_path):
    (path := tmp_path / "review.csv").write_text("answers")
    result = review("--export", path)
    assert (result.code, path.read_text()) == (2, "answers")
    assert "exists" in result.err


def test_a_typo_in_a_sheet_changes_nothing_unless_it_is_declared_a_new_scene(review, folder, tmp_path, logistics):
    (sheet := tmp_path / "r.csv").write_text(f"text,scene\n{FLIGHTS[0]},flight_status\n{JOKE},QOUTING\n")
    refused = review("--apply", sheet)
    assert (refused.code, load_catalog(folder).scenes) == (2, logistics.scenes)
    assert "did you mean 'quoting'" in refused.err
    assert "Added 2 examples" in review("--apply", sheet, "--new-scene", "qouting").out


def test_a_workbook_offers_the_scenes_in_a_list(tmp_path, logistics):
    write_sheet(tmp_path / "r.xlsx", ("scene", "text"), [("", JOKE), ("", FLIGHTS[0])], logistics)
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    [dropdown] = book.active.data_validations.dataValidation
    sheet, cells = dropdown.formula1.split("!")
    assert [cell.value for (cell,) in book[sheet][cells]] == ["none", *logistics.by_name]
    assert str(dropdown.sqref) == "A2:A3"


def test_every_csv_cell_is_quoted_so_that_no_separator_starts_a_formula(tmp_path, logistics):
    write_sheet(tmp_path / "r.csv", ("count", "scene", "text"), [(1, "", "hi;=1+1")], logistics)
    assert (tmp_path / "r.csv").read_text("utf-8-sig").splitlines()[1] == '"1","","hi;=1+1"'


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["r.xlsx", "r.csv", "r.jsonl"])
def test_a_full_disk_leaves_no_part_of_an_export(tmp_path, logistics, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises((OSError, ShunterError), match=r"too large|disk full"):
            write_sheet(tmp_path / name, ("scene", "text"), [("", JOKE * 200)], logistics)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        gc.collect()
    assert list(tmp_path.iterdir()) == []
