import re
import subprocess

import pytest

from shunter.errors import ShunterError
from shunter.settings import Settings
from shunter.topology.chooser import TopologyChooser
from shunter.topology.indexing.repos import index_parts
from shunter.topology.training.fit_selector import SELECTOR_FILE
from shunter.topology.training.history import MIN_CHANGES, Commit, calibrate_selector, read_history
from tests.checkouts import SHOP, catalog_with, write_files


def git(root, *arguments, stdin=None):
    subprocess.run(["git", *arguments], cwd=root, input=stdin, text=True, check=True, capture_output=True)


def clone_with(root, commits):
    """A clone of the shop whose history is `commits`: each a message, and the new content of some files."""
    write_files(root, SHOP)
    git(root, "init", "--initial-branch=main")
    script = ""
    for number, (message, files) in enumerate(commits):
        script += (
            f"commit refs/heads/main\ncommitter Test <test@example.com> {number} +0000\ndata <<END\n{message}\nEND\n"
        )
        script += "".join(f"M 644 inline {path}\ndata <<END\n{content}\nEND\n" for path, content in files.items())
    git(root, "fast-import", stdin=script)
    return root


def topology_of(catalog, text):
    return TopologyChooser(index_parts(catalog, None, Settings()), catalog, None).choose(text, "shop")


def choose(catalog, text):
    return topology_of(catalog, text).name


def test_history_is_read_newest_first_and_relative_to_the_folder(tmp_path):
    first = ("Add the cart (#12)\n\nSigned-off-by: Test <test@example.com>", {"shop/cart.py": "a\nb", "other.py": "a"})
    clone_with(
        tmp_path, [first, ("Elsewhere", {"other.py": "b"}), ("Mend it", {"shop/cart.py": "a\nc", "shop/é x.py": "a"})]
    )
    assert read_history(tmp_path / "shop") == [
        Commit("Mend it", {"cart.py": 2, "é x.py": 1}),
        Commit("Add the cart", {"cart.py": 2}),
    ]


def test_programs_named_in_the_clones_config_are_not_run(tmp_path):
    root = clone_with(tmp_path / "repo", [("One", {"a.py": "1"}), ("Two", {"a.py": "2"})])
    write_files(root, {".gitattributes": "* diff=mine filter=mine"})
    for key in ("core.fsmonitor", "core.pager", "diff.external", "diff.mine.textconv", "filter.mine.clean"):
        git(root, "config", key, f"touch {tmp_path}/ran #")
    assert len(read_history(root)) == 2
    assert not (tmp_path / "ran").exists()


def test_a_project_where_fixes_are_wide_gets_its_own_selector(tmp_path):
    wide = ["shop/cart.py", "shop/money.py", "shop/login.py", "shop/billing/refund.py"]
    commits = [
        ("fix the crash in Cart.total", dict.fromkeys(wide, n))
        if n % 2
        else ("add coupons to Cart.total", dict.fromkeys(["shop/cart.py", "README.md", "tests/test_sender.py"], n))
        for n in range(120)
    ]
    catalog = catalog_with(clone_with(tmp_path / "repo", commits))
    texts = ["fix the crash in Invoice.total", "add coupons to Invoice.total"]
    assert [choose(catalog, text) for text in texts] == ["FASTPATH", "SUBAGENT"]

    summary = calibrate_selector(catalog, "shop", Settings())
    assert re.search(r"older ones +100% right.*\n +default weights +0% right", summary)
    assert [choose(catalog, text) for text in texts] == ["MULTIAGENT", "FASTPATH"]


def test_a_fit_that_does_worse_on_the_newest_changes_is_not_saved(tmp_path):
    wide = ["shop/cart.py", "shop/money.py", "shop/login.py", "shop/billing/refund.py"]
    commits = [("fix the crash in Cart.total", dict.fromkeys(wide if n < 60 else wide[:1], n)) for n in range(80)]
    summary = calibrate_selector(catalog_with(clone_with(tmp_path / "repo", commits)), "shop", Settings())
    assert "Not saved" in summary
    assert not (tmp_path / SELECTOR_FILE).exists()


def test_history_teaches_retrieval_which_features_to_trust(tmp_path):
    """Here a change always goes into the short file, where the default weights expect the long one."""
    root = clone_with(tmp_path / "repo", [("adjust the tax", {"short.py": f"tax = {n}"}) for n in range(60)])
    write_files(root, {"short.py": "tax = 1", "long.py": "tax = 1" + "\n" * 500})
    catalog = catalog_with(root)
    assert topology_of(catalog, "raise the tax").files[0] == "long.py"
    calibrate_selector(catalog, "shop", Settings())
    assert topology_of(catalog, "raise the tax").files[0] == "short.py"


def test_a_short_history_or_none_is_refused_and_nothing_is_saved(tmp_path):
    with pytest.raises(ShunterError, match="full git clone"):
        calibrate_selector(catalog_with(write_files(tmp_path / "plain", SHOP)), "shop", Settings())
    with pytest.raises(ShunterError, match=f"has 1 changes .* needs {MIN_CHANGES}"):
        calibrate_selector(catalog_with(clone_with(tmp_path / "new", [("Start", {"a.py": 1})])), "shop", Settings())
    assert not (tmp_path / SELECTOR_FILE).exists()


def test_a_selector_file_of_a_later_format_is_refused(tmp_path):
    (tmp_path / SELECTOR_FILE).write_text('{"format": 99, "repos": {}}')
    with pytest.raises(ShunterError, match="calibrate --repo"):
        choose(catalog_with(write_files(tmp_path / "repo", SHOP)), "fix it")
