import os
import shutil

import pytest
from redis import Redis

from tests.release.released import COMMIT, STORED, Release, ReleaseMissing
from tests.release.snapshot import restore_snapshot
from tests.release.workshop import read_json


@pytest.fixture(scope="session")
def release(request, tmp_path_factory, home):
    """The release. Its own export of the encoder is kept between runs."""
    try:
        return Release(tmp_path_factory.mktemp("release"), request.config.cache.mkdir(f"encoders-{COMMIT}"))
    except ReleaseMissing as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def released_desk(tmp_path_factory):
    """The copy of the stored catalogue that the release works on."""
    return shutil.copytree(STORED, tmp_path_factory.mktemp("released") / "stored") / "desk"


@pytest.fixture(scope="session")
def released_bundle(release, released_desk, redis_server):
    """The keys that the release's `publish` writes. They are made afresh, since a bundle depends on the processor."""
    with Redis.from_url(redis_server.url) as redis:
        redis.flushall()
        release.shunter("publish", "--catalog", released_desk, "--redis-url", redis_server.url)
        return {key: redis.dump(key) for key in redis.scan_iter("shunter:bundle:*")}


@pytest.fixture
def store(settings, redis_server):
    """A plain client of an empty Redis, which commands and workers use too."""
    with Redis.from_url(redis_server.url, decode_responses=True) as redis:
        yield redis


@pytest.fixture
def published(released_bundle, store):
    """Put the release's bundle in Redis, and give its version."""
    for key, value in released_bundle.items():
        store.restore(key, 0, value)
    return store.lindex("shunter:bundle:history", 0)


@pytest.fixture
def left_behind(store):
    """Redis as the release left it, without the bundle."""
    restore_snapshot(store, read_json("redis.json"))
    return store


@pytest.fixture
def desk(tmp_path_factory, home):
    """A fresh copy of the stored catalogue. It is always at one path, so that its examples are embedded once."""
    copy = tmp_path_factory.getbasetemp() / "workshop"
    for leftover in (copy, home / "review"):
        shutil.rmtree(leftover, ignore_errors=True)
    return shutil.copytree(STORED, copy) / "desk"
