import csv
import json
import shutil

import pytest

from shunter.evaluation.comparison import loss_p_value

THINGS = ["March", "the annex", "my team", "last week", "the pilot", "our office", "the trial", "two seats"]
ROWS = [
    *((f"a refund for {thing} please", "Billing") for thing in THINGS),
    *((f"the crash with {thing} is back", "support") for thing in THINGS),
]
BILLING = "name: billing\nkeywords: [{}]\nexamples: [I was charged twice, where is my invoice, change my card]\n"
SUPPORT = "name: support\nkeywords: [{}]\nexamples: [I cannot log in, the page stays blank, the update fails]\n"


@pytest.fixture
def check(cli, tmp_path, monkeypatch):
    """Run `eval` beside the catalogues `good`, `swapped` and `without_billing`."""
    monkeypatch.chdir(tmp_path)
    for name, (billing, support) in {"good": ("refund", "crash"), "swapped": ("crash", "refund")}.items():
        scenes = tmp_path / name / "scenes"
        scenes.mkdir(parents=True)
        (scenes.parent / "catalog.yaml").write_text("format: 1\n")
        (scenes / "billing.yaml").write_text(BILLING.format(billing))
        (scenes / "support.yaml").write_text(SUPPORT.format(support))
    shutil.copytree("good", "without_billing")
    (tmp_path / "without_billing/scenes/billing.yaml").unlink()

    def run(*flags, rows=ROWS, header=("text", "scene")):
        with (tmp_path / "rows.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return cli("eval", "rows.csv", "--catalog", *flags)

    return run


def test_a_worse_catalogue_fails_and_its_moved_requests_are_listed(check):
    done = check("swapped", "--baseline", "good")
    assert done.code == 1
    assert all(text in done.out for text, _ in ROWS)
    assert "16 requests moved: right 16 to 0, missed 0 to 0, wrong 0 to 16" in done.out


def test_a_better_or_unchanged_catalogue_passes(check):
    better = check("good", "--baseline", "swapped", "--json", "--strict")
    assert better.code == 0
    assert json.loads(better.out)["baseline"]["moved"][0] == {
        "text": ROWS[0][0],
        "expected": "billing",
        "before": {"scene": "support", "layer": "exact", "result": "wrong"},
        "after": {"scene": "billing", "layer": "exact", "result": "right"},
    }
    same = check("good", "--baseline", "good")
    assert (same.code, "No request moved" in same.out) == (0, True)


def test_repeats_of_one_request_are_no_evidence(check):
    done = check("swapped", "--baseline", "good", rows=ROWS[:1] * 20)
    assert (done.code, "20 requests moved" in done.out) == (0, True)


def test_deleting_a_scene_loses_its_rows(check):
    done = check("without_billing", "--baseline", "good", "--json")
    assert (done.code, json.loads(done.out)["baseline"]["after"]["right"]) == (1, 8)


def test_only_strict_fails_a_broken_budget(check):
    assert (check("swapped").code, check("swapped", "--strict").code) == (0, 1)


@pytest.mark.parametrize("flags", [["--strict"], ["--baseline", "good"]])
def test_a_check_never_passes_on_rows_without_labels(check, flags):
    rows = [(f"request number {number}",) for number in range(300)]
    assert check("swapped", *flags, rows=rows, header=("text",)).code == 2


@pytest.mark.parametrize(
    ("added_costs", "exact"), [([], 1), ([5] * 4, 1 / 16), ([1] * 5 + [0] * 99, 1 / 32), ([5, -1, -1], 1 / 2)]
)
def test_the_p_value_is_that_of_flipping_every_sign(added_costs, exact):
    assert loss_p_value(added_costs) == pytest.approx(exact, abs=0.005)
