import pytest

from shunter import Client, Request, load_router
from shunter.catalog.samples import create_catalog
from tests.plugins import install_plugin
from tests.workers import eventually

JOKE, FLIGHT = "tell me a joke about penguins", "has the plane with our cargo landed in Frankfurt yet?"
VIP = {"tier": "vip"}


@pytest.fixture
def desk(tmp_path):
    create_catalog(tmp_path / "desk", "logistics")
    with (tmp_path / "desk" / "catalog.yaml").open("a") as config:
        config.write("layers: [{name: vip, before: llm}]\n")
    return tmp_path / "desk"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    install_plugin(tmp_path, monkeypatch, "shunter.layers", "vip", "tests.router.vip_layer:VipLayer")


def test_an_added_layer_sees_the_request_and_what_earlier_layers_found(desk, installed):
    requests = [Request("1", JOKE, meta=VIP), Request("2", JOKE), Request("3", FLIGHT, meta=VIP)]
    vip, other, sure = load_router(desk).decide(requests)
    assert (vip.layer, vip.queue, vip.detail) == ("vip", "agents.finance", "5 candidates")
    assert (other.layer, sure.layer) == ("fallback", "fuzzy")


def test_a_worker_runs_an_added_layer_and_counts_its_decisions(desk, installed, start_worker):
    worker = start_worker(desk)
    with Client() as client:
        assert client.wait(client.submit(JOKE, meta=VIP)).layer == "vip"
    assert eventually(lambda: worker.metric("shunter_decisions_total", layer="vip", scene="finance")) == 1


def test_a_layer_that_is_not_installed_is_refused_with_its_line(desk, cli):
    result = cli("check", "--catalog", desk)
    assert result.code == 2
    assert "catalog.yaml:6: no installed package has the layer 'vip'" in result.err
