import json
import re

import pytest

from shunter.errors import ShunterError
from shunter.messages import Outcome
from shunter.settings import Settings
from shunter.topology.training.calibrate import MIN_CHANGES, calibrate_selector
from shunter.topology.training.fit_selector import SELECTOR_FILE
from tests.checkouts import SHOP, catalog_with, chooser_for, clone_with, write_files

WIDE = ["shop/cart.py", "shop/money.py", "shop/login.py", "shop/billing/refund.py"]


def choose(catalog, text):
    return chooser_for(catalog).choose(text, "shop")


def test_a_project_where_fixes_are_wide_gets_its_own_selector(tmp_path):
    commits = [
        ("fix the crash in Cart.total", dict.fromkeys(WIDE, n))
        if n % 2
        else ("add coupons to Cart.total", dict.fromkeys(["shop/cart.py", "README.md", "tests/test_sender.py"], n))
        for n in range(120)
    ]
    catalog = catalog_with(clone_with(tmp_path / "repo", commits))
    texts = ["fix the crash in Invoice.total", "add coupons to Invoice.total"]
    assert [choose(catalog, text).name for text in texts] == ["FASTPATH", "FASTPATH"]

    scores = calibrate_selector(catalog, "shop", Settings()).scores
    assert scores["fitted to the older ones"].tokens == scores["knowing the size"].tokens
    assert scores["default weights"].tokens == scores["always FASTPATH"].tokens == 20_000 + (100_000 + 380_000) / 2
    assert [choose(catalog, text).name for text in texts] == ["MULTIAGENT", "FASTPATH"]


def test_a_fit_that_does_worse_on_the_newest_changes_is_not_saved(tmp_path):
    commits = [("fix the crash in Cart.total", dict.fromkeys(WIDE if n < 60 else WIDE[:1], n)) for n in range(80)]
    assert not calibrate_selector(catalog_with(clone_with(tmp_path / "repo", commits)), "shop", Settings()).saved
    assert not (tmp_path / SELECTOR_FILE).exists()


def test_the_file_that_changes_often_comes_first(tmp_path):
    root = clone_with(tmp_path / "repo", [("adjust the tax", {"b.py": f"tax = {n}"}) for n in range(60)])
    catalog = catalog_with(write_files(root, {"a.py": "tax = 1", "b.py": "tax = 1"}))
    assert choose(catalog, "raise the tax").files[0] == "a.py"
    calibrate_selector(catalog, "shop", Settings())
    assert choose(catalog, "raise the tax").files[0] == "b.py"


def test_outcomes_are_enough_without_a_history(tmp_path):
    catalog = catalog_with(write_files(tmp_path / "repo", SHOP))
    report = "The total is wrong\n```\nCart().total()\n```"
    outcomes = [Outcome(str(n), "shop", report, ("shop/cart.py",), 40) for n in range(50)]
    assert choose(catalog, report).name == "FASTPATH"
    assert calibrate_selector(catalog, "shop", Settings(), outcomes=outcomes).source == "50 outcomes"
    assert choose(catalog, report).name == "SUBAGENT"


def test_the_command_fits_a_file_of_rows_and_prints_the_baselines(cli, tmp_path):
    rows = [{"text": f"fix crash {n} in Cart.total", "files": WIDE, "lines": 80} for n in range(48)]
    write_files(tmp_path / "shop", SHOP)
    write_files(tmp_path, {"desk/catalog.yaml": "format: 1\nrepos: {shop: ../shop}"})
    write_files(tmp_path, {"rows.jsonl": "\n".join(map(json.dumps, rows))})
    printed = cli("calibrate", tmp_path / "rows.jsonl", "--repo", "shop", "--catalog", tmp_path / "desk").out
    assert re.search(r"older ones +380,000 +100%", printed)
    assert re.search(r"always FASTPATH +500,000 +0%", printed)
    assert "Saved in" in printed


def test_too_few_changes_or_foreign_paths_are_refused_and_nothing_is_saved(tmp_path):
    plain = catalog_with(write_files(tmp_path / "plain", SHOP))
    with pytest.raises(ShunterError, match="full git clone"):
        calibrate_selector(plain, "shop", Settings())
    with pytest.raises(ShunterError, match=f"has 1 change .* needs {MIN_CHANGES}"):
        calibrate_selector(catalog_with(clone_with(tmp_path / "new", [("Start", {"a.py": 1})])), "shop", Settings())
    with pytest.raises(ShunterError, match="relative to the folder"):
        calibrate_selector(plain, "shop", Settings(), outcomes=[Outcome("1", "shop", "fix", ("/x/a.py",), 1)] * 40)
    assert not (tmp_path / SELECTOR_FILE).exists()


def test_a_selector_file_of_a_later_format_is_refused(tmp_path):
    (tmp_path / SELECTOR_FILE).write_text('{"format": 99, "repos": {}}')
    with pytest.raises(ShunterError, match="calibrate --repo"):
        choose(catalog_with(write_files(tmp_path / "repo", SHOP)), "fix it")
