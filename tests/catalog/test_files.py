import resource
from pathlib import Path

import pytest

from shunter.catalog.files import write_together


@pytest.fixture
def files(tmp_path):
    (tmp_path / "old").write_text("before")
    (tmp_path / "last").write_text("before")
    return {tmp_path / "old": "after", tmp_path / "new": b"after", tmp_path / "last": "x" * 10_000}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_rewritten_file_keeps_its_mode_and_its_link(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    write_together({tmp_path / "link": "text"})
    assert contents(tmp_path) == {"private": "text", "link": "text"}
    assert ((tmp_path / "private").stat().st_mode & 0o777, (tmp_path / "link").is_symlink()) == (0o600, True)


def test_a_full_disk_changes_no_file_and_the_error_names_the_one_that_failed(tmp_path, files):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="last"):
            write_together(files)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == {"old": "before", "last": "before"}


def test_an_interrupt_between_two_renames_restores_the_earlier_files(tmp_path, files, monkeypatch):
    rename = Path.replace

    def interrupted(path, target):
        if target.name == "last":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_together(files)
    assert contents(tmp_path) == {"old": "before", "last": "before"}
