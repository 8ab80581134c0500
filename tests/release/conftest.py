import os
import shutil
from functools import cache

import pytest
from redis import Redis

from tests.compile.pinned_verdicts import PINNED
from tests.release.released import COMMITS, STORED, Release, ReleaseMissing
from tests.release.snapshot import restore_snapshot
from tests.release.workshop import read_json


@pytest.fixture(params=COMMITS)
def version(request):
    """Each release in turn. Parametrize a test with `version` to choose."""
    return request.param


@pytest.fixture
def stored(version):
    return STORED / version


@pytest.fixture
def certified(version, stored):
    """Whether the release's certificate still holds. That of 0.1 never does."""
    then = read_json(stored / "desk/calibration.json")["basis"]["scoring_version"]
    return version != "0.1" and then == read_json(PINNED)["scoring_version"]


@pytest.fixture(scope="session")
def unpack_release(request, tmp_path_factory, home):
    """Gives a release, with its own copy of its stored catalogue. Its export of the encoder is kept between runs."""

    @cache
    def unpack(version):
        folder = tmp_path_factory.mktemp("release")
        release = Release(version, folder, request.config.cache.mkdir(f"encoders-{COMMITS[version]}"))
        return release, shutil.copytree(STORED / version, folder / "stored") / "desk"

    return unpack


@pytest.fixture
def release(unpack_release, version):
    try:
        return unpack_release(version)[0]
    except ReleaseMissing as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture
def released_desk(release, unpack_release):
    """The copy of the stored catalogue that the release works on."""
    return unpack_release(release.version)[1]


@pytest.fixture(scope="session")
def released_bundles():
    """By version, the keys that its `publish` writes. They are made afresh, since a bundle depends on the processor."""
    return {}


@pytest.fixture
def store(settings, redis_server, monkeypatch):
    """A plain client of an empty Redis, which commands and workers use too."""
    # These tests send hundreds of numbered texts, which are unlike the examples.
    monkeypatch.setenv("SHUNTER_AUTO_TIGHTEN", "false")
    with Redis.from_url(redis_server.url, decode_responses=True) as redis:
        yield redis


@pytest.fixture
def published(release, released_desk, released_bundles, store):
    """Put the release's bundle in Redis, and give its version."""
    if release.version not in released_bundles:
        release.shunter("publish", "--catalog", released_desk)
        released_bundles[release.version] = {key: store.dump(key) for key in store.scan_iter("shunter:bundle:*")}
    for key, value in released_bundles[release.version].items():
        store.restore(key, 0, value, replace=True)
    return store.lindex("shunter:bundle:history", 0)


@pytest.fixture
def left_behind(store, stored):
    """Redis as the release left it, without the bundle."""
    restore_snapshot(store, read_json(stored / "redis.json"))
    return store


@pytest.fixture
def desk(tmp_path_factory, home, stored):
    """A fresh copy of the stored catalogue. It is always at one path, so that its examples are embedded once."""
    copy = tmp_path_factory.getbasetemp() / "workshop"
    for leftover in (copy, home / "review"):
        shutil.rmtree(leftover, ignore_errors=True)
    return shutil.copytree(stored, copy) / "desk"
