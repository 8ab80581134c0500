import csv
import re
from dataclasses import replace

import pytest

from benchmarks.data import read_split
from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.summary import percent
from shunter.evaluation.sweep import CUTOFFS, sweep
from shunter.settings import Settings

TWO_REQUESTS = "where is the desk I ordered? Also, please refund the kettle"


def test_the_figures_count_each_kind_of_row_as_defined(shop, file_of, evaluate):
    (shop / "scenes" / "vouchers.yaml").write_text("name: vouchers\nkeywords: [voucher]\n")
    labels = {
        "a voucher for me": "vouchers",
        "a voucher for you": "Vouchers",
        "voucher or cash back": "refunds",
        "voucher is a French word": None,
        "who rules Peru": None,
        "who rules Chad": "politics",
        "who rules Laos": "refunds",
        "no label": " ",
    }
    figures = evaluate(file_of([Row(text=text, scene=scene) for text, scene in labels.items()]), shop)
    assert [figures[key] for key in ("rows", "in_scope", "routed", "wrong")] == [7, 4, 4, 2]
    assert [figures[key] for key in ("coverage", "error_rate", "oos_recall")] == [0.5, 0.5, 2 / 3]
    assert figures["layers"]["exact"] == {"rows": 4, "share": 4 / 7, "wrong": 2}
    assert {(one["expected"], one["got"]) for one in figures["confusions"]} == {
        ("refunds", "vouchers"),
        (None, "vouchers"),
    }
    assert [one["layer"] for one in figures["missed"]] == ["exact", "exact", "fallback"]
    assert [(one["scene"], one["coverage"], one["precision"]) for one in figures["scenes"]] == [
        ("refunds", 0, None),
        ("vouchers", 1, 0.5),
    ]
    assert "skipped 1 row" in figures["stderr"]
    assert 'no scene "politics"' in figures["stderr"]


def test_examples_are_cross_validated_in_any_spelling(shop, examples, file_of, evaluate):
    odd = Row(text="the moon is made of cheese", scene="repairs")
    add_rows(shop, [odd])
    shouted = [Row(text=row.text.upper() + "!", scene=row.scene) for row in [*examples, odd]]
    figures = evaluate(file_of(shouted), shop)
    assert figures["cross_validated"] == 28
    assert figures["layers"]["exact"]["rows"] == 0
    assert "THE MOON IS MADE OF CHEESE!" in [one["text"] for one in figures["missed"]]


def test_a_split_row_is_wrong_and_repeats_do_not_narrow_the_interval(shop, traffic, file_of, evaluate):
    figures = evaluate(file_of([Row(text=TWO_REQUESTS, scene=None), *traffic[:1] * 199]), shop)
    assert figures["layers"]["composite"]["wrong"] == 1
    assert (figures["error_rate"], figures["repeats"]) == (1 / 200, 198)
    assert figures["error_interval"][1] > 0.9


def test_a_sweep_gives_what_the_router_gives_at_every_cutoff(shop, traffic):
    rows = [*traffic[::6], Row(text=TWO_REQUESTS, scene="tracking")]
    evaluation = EvaluationSet(load_catalog(shop), rows, Settings())
    each = [evaluation.outcomes(replace(evaluation.gate, cutoff=cutoff)) for cutoff in CUTOFFS]
    assert sweep(evaluation, evaluation.gate).results.tolist() == [
        [one.right - one.wrong for one in found] for found in each
    ]


@pytest.mark.parametrize("gate", ["calibrated", "{threshold: 0.55, margin: 0.1}"])
def test_the_page_stands_alone_and_keeps_text_as_text(cli, shop, traffic, file_of, tmp_path, gate):
    (shop / "catalog.yaml").write_text(f"format: 1\ngate: {gate}\n")
    hostile = Row(text="<script>alert(1)</script> [red]\x1b[2J", scene="refunds")
    result = cli("eval", file_of([*traffic[::4], hostile]), "--catalog", shop, "--html", tmp_path / "new" / "r.html")
    page = (tmp_path / "new" / "r.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"<script|<link|src=|href=|https?:", page)
    assert "operating point" in page
    assert page.count("<svg") == (2 if gate == "calibrated" else 1)
    assert "[red]" in result.out
    assert "\x1b" not in result.out


@pytest.mark.parametrize(
    ("rows", "message"), [([], "no labelled rows"), ([Row(text="hi", scene="x")], "no label names a scene")]
)
def test_a_file_with_nothing_to_score_is_refused(cli, shop, file_of, rows, message):
    result = cli("eval", file_of(rows), "--catalog", shop)
    assert result.code == 2
    assert message in result.err


def test_one_routed_row_is_not_called_within_the_budget(cli, shop, traffic, file_of):
    printed = cli("eval", file_of(traffic[:1]), "--catalog", shop).out
    assert "With 1 routed row, the error rate may be as high as 97.5%" in printed
    assert "within" not in printed


def test_a_scenes_own_budget_raises_what_a_route_to_it_needs_and_is_judged(cli, shop, traffic, file_of):
    with (shop / "scenes" / "refunds.yaml").open("a") as file:
        file.write("max_error: 0.01\nkeywords: [voucher]\n")
    rows = [*traffic, *(Row(text=f"voucher {word}", scene=None) for word in ("law", "art", "day", "tax", "fee"))]
    assert "The scene refunds is over its own budget of 1%" in cli("eval", file_of(rows), "--catalog", shop).out
    decisions = load_router(shop).route_many([*(row.text for row in traffic), "money", "a refund, or a repair"])
    assert min(one.confidence for one in decisions if one.scene == "refunds") >= 0.98


def test_a_catalogue_of_descriptions_is_strict_until_labels_set_its_gate(cli, shop, traffic, file_of, evaluate):
    for scene in ("tracking", "refunds", "repairs"):
        (shop / "scenes" / f"{scene}.yaml").write_text(f"name: {scene}\ndescription: Handles {scene} of orders.\n")
    assert evaluate(file_of(traffic), shop)["strict"] == "few_examples"
    assert cli("calibrate", file_of(traffic[:10]), "--catalog", shop).code == 0
    assert load_router(shop).gate.strict == "few_examples"
    assert cli("calibrate", file_of(traffic), "--catalog", shop).code == 0
    assert load_router(shop).gate.strict is None


def test_rounding_never_claims_perfection():
    assert [percent(share) for share in (0, 0.00001, 0.99999, 1, None)] == ["0.0%", "0.1%", "99.9%", "100.0%", "n/a"]


def test_the_first_day_spreadsheet_gives_honest_figures_and_a_working_gate(cli, data, tmp_path, file_of, evaluate):
    train, val = (read_split(data, "clinc150", split) for split in ("train", "val"))
    scenes = sorted({row.scene for row in train if row.scene})[::10]
    sheet, folder = tmp_path / "sheet.csv", tmp_path / "catalog"
    with sheet.open("w", newline="") as file:
        lines = [(row.text, scene) for scene in scenes for row in [one for one in train if one.scene == scene][::5]]
        csv.writer(file).writerows([("text", "scene"), *lines])
    assert cli("import", sheet, "--into", folder).code == 0

    own = evaluate(sheet, folder)
    assert (own["rows"], own["cross_validated"], own["layers"]["exact"]["rows"]) == (300, 300, 0)
    assert 0.6 < own["coverage"] < 1
    assert "with no certificate" in cli("calibrate", sheet, "--catalog", folder).out

    unseen = evaluate(file_of([row for row in val[::2] if row.scene in (*scenes, None)]), folder)
    assert unseen["gate"] == "estimated"
    assert unseen["top1"] == pytest.approx(own["top1"], abs=0.05)
    assert unseen["coverage"] > 0.7
    assert unseen["error_rate"] < 0.06
