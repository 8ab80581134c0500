import os
import signal
import subprocess
import sys

import pytest

from shunter.catalog.loader import load_catalog
from shunter.compile.following import BranchFollower
from shunter.compile.publishing import publish_catalog
from shunter.errors import ShunterError
from shunter.serving.bundle_watcher import BundleWatcher
from shunter.topology.indexing.git import branch_tip, current_branch, fetch_upstream, head_commit, list_blobs
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.checkouts import SHOP, git, write_files


def commit(root, files):
    git(write_files(root, files), "add", ".")
    git(root, "commit", "--message", "Change")
    return git(root, "rev-parse", "HEAD")


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "--initial-branch=main", "origin")
    commit(tmp_path / "origin", SHOP)
    git(tmp_path, "clone", "origin", "clone")
    return tmp_path / "origin"


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "desk", {"catalog.yaml": "format: 1\nrepos: {shop: ../clone/shop}"})


def test_pushes_reach_a_worker_without_touching_history_disk_or_checkout(origin, folder, redis, settings, tmp_path):
    first, published = git(origin, "rev-parse", "HEAD"), publish_catalog(folder, settings)
    disk = tmp_path / "worker"
    watcher = BundleWatcher(redis, settings.model_copy(update={"home": disk}))

    def decide():
        watcher.poll()
        return watcher.router.route("fix the typo in add_vat", "shop")

    assert decide().topology.commit == first
    stored, follower = set(disk.rglob("*")), BranchFollower(load_catalog(folder), settings)
    for number in range(7):
        pushed = commit(origin, {"shop/tax é.py": f"def add_vat(): {number}", "shop/.env": "add_vat"})
        assert [sent.commit for sent in follower.update()] == [pushed]
        decision = decide()
        assert (decision.topology.commit, decision.topology.files) == (pushed, ("tax é.py",))
    assert not follower.update()
    assert (decision.catalog, BundleRegistry(redis, Keys(settings.prefix)).earlier()) == (published.version, [])
    assert set(disk.rglob("*")) == stored
    assert redis.keys("shunter:index*") == [b"shunter:index:shop"]
    assert git(tmp_path / "clone", "rev-parse", "HEAD") == first

    publish_catalog(folder, settings)
    assert decide().topology.commit == first
    follower.update()
    assert decide().topology.commit == pushed

    redis.hset("shunter:index:shop", mapping={"version": "damaged"})
    assert decide().topology.commit == pushed


def test_local_commits_are_followed_while_the_remote_is_away(origin, folder, settings, tmp_path, caplog):
    follower = BranchFollower(load_catalog(folder), settings)
    origin.rename(tmp_path / "away")
    local = commit(tmp_path / "clone", {"shop/tax.py": "x = 1"})
    assert [sent.commit for sent in follower.update()] == [local]
    assert "could not be fetched" in caplog.text


def test_another_branch_can_be_named(origin, folder, settings):
    follower = BranchFollower(load_catalog(folder), settings, "origin/main")
    pushed = commit(origin, {"shop/tax.py": "x = 1"})
    assert [sent.commit for sent in follower.update()] == [pushed]
    with pytest.raises(ShunterError, match="branch named 'mian'"):
        BranchFollower(load_catalog(folder), settings, "mian")


@pytest.mark.parametrize("branch", [None, "main"])
@pytest.mark.parametrize("form", ["--bare", "--mirror", "--branch=v1", "--branch=v1 --depth=1"])
def test_bare_mirror_and_detached_clones_fetch_too(origin, tmp_path, form, branch):
    git(origin, "tag", "v1")
    git(tmp_path, "clone", *form.split(), origin.as_uri(), "other")
    root = tmp_path / "other"
    branch = branch or current_branch(root)
    for number in range(2):
        pushed = commit(origin, {"shop/tax.py": f"x = {number}"})
        fetch_upstream(root, branch)
        assert branch_tip(root, branch) == pushed
    assert "shop/tax.py" in [path for path, *_ in list_blobs(root, pushed)]


def test_a_clone_of_another_user_is_named_with_its_remedy(origin, folder, settings, monkeypatch, caplog):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for branch in (None, "main"):
        with pytest.raises(ShunterError, match=r"^git reports dubious ownership.*safe\.directory"):
            BranchFollower(load_catalog(folder), settings, branch)
    assert head_commit(origin) is None
    assert "dubious ownership" in caplog.text


def test_a_folder_outside_git_cannot_be_followed(cli, folder, settings, tmp_path):
    write_files(tmp_path / "clone", SHOP)
    result = cli("index", "--follow", "--catalog", folder)
    assert result.code == 2
    assert "must be a git clone" in result.err


def test_the_command_reports_each_commit_until_it_is_interrupted(origin, folder, settings):
    command = [sys.executable, "-m", "shunter", "index", "--follow", "--interval", "0.1", "--catalog", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert git(origin, "rev-parse", "HEAD") in follower.stdout.readline()
            assert commit(origin, {"shop/tax.py": "x = 1"}) in follower.stdout.readline()
            follower.send_signal(signal.SIGINT)
            assert follower.wait(30) == 0
        finally:
            follower.kill()
