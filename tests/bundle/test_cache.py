import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle, digest, read_manifest
from shunter.errors import BundleError

BUNDLE = Bundle.of({"a": b"first", "b": b"second"})


def test_a_cached_bundle_comes_back_whole(tmp_path):
    BundleCache(tmp_path).put(BUNDLE, "mine")
    found = BundleCache(tmp_path).get("mine")
    assert (found.version, dict(found.parts)) == (BUNDLE.version, BUNDLE.parts)


def test_a_damaged_part_counts_as_missing(tmp_path):
    BundleCache(tmp_path).put(BUNDLE, "mine")
    (tmp_path / digest(b"first")).write_bytes(b"firs")
    assert BundleCache(tmp_path).get("mine") is None


def test_what_has_long_been_unused_is_deleted(tmp_path):
    cache = BundleCache(tmp_path)
    cache.put(BUNDLE, "old")
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    cache.put(Bundle.of({"a": b"first"}), "new")
    assert cache.get("new")
    assert not cache.holds(digest(b"second"))


def test_a_later_format_is_refused_with_the_fix():
    manifest = b'{"format":2,"parts":{}}'
    with pytest.raises(BundleError, match="upgrade Shunter"):
        read_manifest(digest(manifest)[:12], manifest)


def test_of_several_that_need_a_bundle_at_once_only_one_makes_it(tmp_path):
    made = []

    def need(_):
        return (
            BundleCache(tmp_path / "new")
            .once("fit", lambda: made.append(time.sleep(0.1)) or {"part": b"x"})
            .parts["part"]
        )

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(need, range(3))) == [b"x"] * 3
    assert len(made) == 1
