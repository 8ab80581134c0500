import pytest

from shunter.catalog.loader import load_catalog, read_sources


def test_the_starter_passes_check(cli, tmp_path):
    assert cli("init", tmp_path).code == 0
    result = cli("check", "--catalog", tmp_path)
    assert (result.code, result.out.splitlines()[-1]) == (0, "No warnings.")


def test_init_copies_a_sample_and_never_overwrites(cli, tmp_path, logistics):
    assert cli("init", tmp_path, "--sample", "logistics").code == 0
    again = cli("init", tmp_path)
    assert (again.code, "already exists" in again.err) == (2, True)
    assert load_catalog(tmp_path).scenes == logistics.scenes
    assert "did you mean 'software'" in cli("init", tmp_path / "new", "--sample", "sofware").err


def test_check_exits_2_on_an_error_and_names_the_line(cli, tmp_path):
    cli("init", tmp_path)
    (tmp_path / "scenes/bad.yaml").write_text("name: bad\npatterns: ['(?=x)']\n")
    result = cli("check", "--catalog", tmp_path)
    assert (result.code, "bad.yaml:2: bad pattern" in result.err) == (2, True)


def test_import_reports_what_it_skipped_and_ends_with_the_worst_warnings(cli, tmp_path):
    rows = [f"text {at},scene {at}" for at in range(8)] + ["[red]\x1b[2J\0,scene 0", "[red]\x1b[2J\0,scene 1", "blank,"]
    (tmp_path / "rows.csv").write_text("\n".join(["ask,intent", *rows]))
    columns = ["--text-column", "ask", "--scene-column", "intent"]
    result = cli("import", tmp_path / "rows.csv", "--into", tmp_path / "out", *columns)
    assert result.code == 0
    for expected in ("Imported 10 new examples", "1 row with a blank label", "two labels", '"[red]', "and 3 more"):
        assert expected in result.out
    assert "\x1b" not in result.out
    assert cli("check", "--catalog", tmp_path / "out", "--all").out.count(" has ") == 8


def test_import_names_the_new_queues_and_warns_of_a_label_that_sounds_like_no_scene(cli, tmp_path):
    cli("init", tmp_path)
    (tmp_path / "rows.csv").write_text("text,scene\nbill me,Billing\nwe leave in May,Moving out\nhm,Out of scope\n")
    shown = cli("import", tmp_path / "rows.csv", "--into", tmp_path).out
    assert "Made 2 scenes, delivering to 'agents.Moving out', 'agents.Out of scope'\n" in shown
    assert shown.count("became a scene") == shown.count("'Out of scope' became a scene") == 1


@pytest.mark.parametrize("part", ["scenes", "scenes/billing.yaml", "catalog.yaml"])
def test_a_path_inside_a_catalogue_is_refused_with_the_right_one(cli, tmp_path, monkeypatch, part):
    monkeypatch.chdir(tmp_path)
    cli("init", "out")
    (tmp_path / "rows.csv").write_text("text,scene\nbill me,billing\n")
    before = read_sources(tmp_path / "out")
    for result in (cli("check", "--catalog", f"out/{part}"), cli("import", "rows.csv", "--into", f"out/{part}")):
        assert (result.code, result.err.endswith("its folder, out\n")) == (2, True)
    assert read_sources(tmp_path / "out") == before


@pytest.mark.parametrize("mistake", [["missing.csv"], ["--holdout", "20"], ["--encoder", "."], ["--encoder", " "]])
def test_a_mistake_in_an_import_leaves_the_catalogue_as_it_was(cli, tmp_path, monkeypatch, mistake):
    monkeypatch.chdir(tmp_path)
    cli("init", "out")
    (tmp_path / "rows.csv").write_text("text,scene\nbill me,billing\n")
    before = read_sources(tmp_path / "out")
    result = cli("import", "rows.csv", *mistake, "--into", "out")
    assert (result.code, "error: " in result.err) == (2, True)
    assert read_sources(tmp_path / "out") == before
