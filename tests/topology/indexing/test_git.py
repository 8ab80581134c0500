from shunter.topology.indexing.git import Commit, head_commit, read_history
from tests.checkouts import clone_with, git, write_files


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


def test_only_a_folder_that_is_part_of_a_commit_has_one(tmp_path):
    root = clone_with(tmp_path / "repo", [("One", {"shop/a.py": "1"})])
    assert head_commit(root) == head_commit(root / "shop") == git(root, "rev-parse", "HEAD")
    assert head_commit(root / "tests") is None
    assert head_commit(tmp_path) is None
