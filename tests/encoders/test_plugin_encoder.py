import pytest

from shunter import BundleError, Client, Router, load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.samples import create_catalog
from shunter.compile.build import compile_catalog
from tests.plugins import install_plugin

pytestmark = pytest.mark.slow

FLIGHT = "has the plane with our cargo landed in Frankfurt yet?"


@pytest.fixture
def outage(tmp_path, monkeypatch):
    install_plugin(tmp_path, monkeypatch, "shunter.encoders", "acme", "tests.encoders.hosted_encoder:HostedEncoder")
    monkeypatch.setenv("ACME_OUTAGE", str(tmp_path / "down"))
    return tmp_path / "down"


@pytest.fixture
def desk(tmp_path, outage):
    create_catalog(tmp_path / "desk", "logistics")
    with (tmp_path / "desk" / "catalog.yaml").open("a") as config:
        config.write("encoder: plugin:acme\n")
    return tmp_path / "desk"


def test_an_added_encoder_routes_and_its_outage_falls_back_without_quoting_it(desk, outage):
    router = load_router(desk)
    outage.touch()
    decision = router.route(FLIGHT)
    assert (decision.queue, decision.reason) == ("agents.general", "encoder_unavailable")
    assert "ConnectionError" in decision.detail
    assert "Frankfurt" not in decision.detail
    outage.unlink()
    assert router.route(FLIGHT).scene == "flight_status"


def test_a_worker_makes_no_dead_letters_in_an_outage_and_still_routes_exact_matches(desk, outage, redis, start_worker):
    start_worker(desk)
    scene = load_catalog(desk).scenes[0]
    outage.touch()
    with Client() as client:
        unsure, exact = map(client.wait, client.submit_many([FLIGHT, scene.examples[0]]))
        outage.unlink()
        assert client.wait(client.submit(FLIGHT)).scene == "flight_status"
    assert (unsure.reason, exact.scene) == ("encoder_unavailable", scene.name)
    assert redis.xlen("shunter:dead") == 0


def test_a_bundle_is_refused_where_the_plugin_has_another_id(desk, settings, monkeypatch):
    monkeypatch.setenv("ACME_VERSION", "acme-2")
    bundle = compile_catalog(load_catalog(desk), settings)
    monkeypatch.setenv("ACME_VERSION", "acme-3")
    with pytest.raises(BundleError, match=r"compiled with 'acme-2'.*'acme-3' here"):
        Router(bundle)
