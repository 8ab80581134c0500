import time

import pytest

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle, digest
from shunter.errors import BundleError
from shunter.transport.bundle_registry import KEPT, BundleRegistry
from shunter.transport.keys import Keys

A, B, C, *MORE = (Bundle.of({"shared": b"encoder" * 400_000, "own": bytes([n])}) for n in range(KEPT + 1))


@pytest.fixture
def registry(redis):
    return BundleRegistry(redis, Keys("shunter"))


def test_a_published_bundle_is_fetched_whole(registry, tmp_path):
    registry.publish(A)
    assert dict(registry.fetch(registry.current(), BundleCache(tmp_path)).parts) == A.parts


def test_rollback_walks_back_until_there_is_nothing_earlier(registry):
    for bundle in (A, B, C):
        registry.publish(bundle)
    assert [registry.rollback(), registry.rollback()] == [B.version, A.version]
    with pytest.raises(BundleError, match="no earlier bundle"):
        registry.rollback()


def test_a_restarted_worker_does_not_undo_a_later_publish(registry):
    registry.offer(A, edited=0)
    registry.publish(B)
    assert registry.offer(A, edited=time.time()) == B.version
    assert registry.offer(C, edited=time.time() - 60) == B.version


def test_a_restarted_worker_does_not_undo_a_rollback(registry):
    registry.offer(A, edited=0)
    registry.offer(B, edited=0)
    registry.rollback()
    assert registry.offer(B, edited=time.time()) == A.version


def test_a_restarted_worker_does_not_undo_what_another_worker_published_unless_it_was_edited_since(registry):
    registry.offer(A, edited=0)
    registry.offer(B, edited=0)
    assert registry.offer(A, edited=0) == B.version
    assert registry.offer(A, edited=time.time()) == A.version


def test_a_worker_publishes_a_catalogue_that_was_edited_since(registry):
    registry.publish(A)
    assert registry.offer(B, edited=time.time()) == B.version


def test_restoring_changes_nothing_unless_the_bundle_is_gone(registry):
    registry.restore(A)
    registry.restore(B)
    assert registry.current() == A.version


def test_parts_of_old_bundles_expire_unless_a_kept_bundle_shares_them(registry, redis):
    for bundle in (A, B, C, *MORE):
        registry.publish(bundle)
    expiring = [key for key in redis.keys("shunter:bundle:part:*") if redis.ttl(key) > 0]
    assert expiring == [f"shunter:bundle:part:{A.digests['own']}".encode()]
    assert redis.hlen("shunter:bundle:manifests") == KEPT


def test_a_damaged_part_is_refused_and_publishing_again_mends_it(registry, redis, tmp_path):
    registry.publish(A)
    redis.hset(f"shunter:bundle:part:{digest(bytes([0]))}", "0", "junk")
    with pytest.raises(BundleError, match="'own' is missing or damaged"):
        registry.fetch(A.version, BundleCache(tmp_path))
    registry.publish(A)
    assert registry.fetch(A.version, BundleCache(tmp_path)).version == A.version
