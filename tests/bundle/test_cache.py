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


@pytest.mark.parametrize("damage", [b"", b'{"format":1,"par', b"\0" * 90, b"[]", b'{"format":1,"parts":{"a":"../a"}}'])
def test_a_damaged_label_is_made_again(tmp_path, damage):
    (tmp_path / "label-fit").write_bytes(damage)
    assert BundleCache(tmp_path).once("fit", lambda: BUNDLE.parts).version == BUNDLE.version


def test_past_the_size_limit_the_bundle_used_longest_ago_goes_but_not_a_part_that_it_shares(tmp_path):
    cache, megabyte = BundleCache(tmp_path, max_megabytes=3.5), 2**20
    for age, label in enumerate("ab"):
        cache.put(Bundle.of({"shared": bytes(megabyte), "own": label.encode() * megabyte}), label)
        os.utime(tmp_path / f"label-{label}", (time.time() - 60 + age,) * 2)
    cache.get("a")
    cache.put(Bundle.of({"shared": bytes(megabyte), "own": b"c" * megabyte}), "c")
    assert [label for label in "abc" if cache.get(label)] == ["a", "c"]
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 3.5 * megabyte


def test_a_bundle_larger_than_the_limit_is_still_stored(tmp_path):
    assert dict(BundleCache(tmp_path, max_megabytes=0).put(BUNDLE, "mine").parts) == BUNDLE.parts
