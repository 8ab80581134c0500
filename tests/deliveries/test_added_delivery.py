import json

import pytest

from shunter import Client, load_router
from shunter.catalog.samples import create_catalog
from shunter.transport.agent_queues import queue_depths, redis_queues
from tests.deliveries.catalogs import delivering
from tests.plugins import install_plugin
from tests.serving.inline import FLIGHT, QUOTE, dead_letters, drain
from tests.serving.relaying import await_empty_outbox, relaying

MODULE = "tests.deliveries.plugin_deliveries"


@pytest.fixture
def desk(tmp_path):
    create_catalog(tmp_path / "desk", "logistics")
    with (tmp_path / "desk" / "scenes" / "quoting.yaml").open("a") as scene:
        scene.write("deliver: ranked\n")
    return tmp_path / "desk"


@pytest.fixture
def router(desk, tmp_path, monkeypatch):
    install_plugin(tmp_path, monkeypatch, "shunter.deliveries", "ranked", f"{MODULE}:SortedSet")
    return load_router(desk)


def test_an_added_delivery_is_used_counted_and_capped(router, settings, redis):
    for rank in (3, 1, 2):
        Client().submit(QUOTE, meta={"rank": rank})
    drain(router, settings, max_queue_depth=2)
    assert [json.loads(member)["meta"]["rank"] for member in redis.zrange("agents.quoting", 0, -1)] == [1, 3]
    assert queue_depths(redis, redis_queues(router.catalog))["agents.quoting"] == 2
    assert [letter.cause for letter in dead_letters(redis)] == ["queue_full"]


def test_a_command_that_redis_refuses_makes_a_dead_letter_and_the_batch_carries_on(router, settings, redis):
    Client().submit(QUOTE, meta={"rank": "first"})
    Client().submit(FLIGHT)
    drain(router, settings)
    [letter] = dead_letters(redis)
    assert (letter.cause, "not a valid float" in letter.error) == ("undeliverable", True)
    assert redis.llen("agents.flight_status") == 1


def test_an_added_delivery_outside_redis_goes_through_the_outbox(bundle, settings, redis, tmp_path, monkeypatch):
    install_plugin(tmp_path, monkeypatch, "shunter.deliveries", "journal", f"{MODULE}:Journal")
    works, raises = ({"deliver": "journal", "queue": str(tmp_path / name)} for name in ("quotes", "missing/flights"))
    router = delivering(bundle, quoting=works, flight_status=raises)
    Client().submit_many([QUOTE, FLIGHT])
    drain(router, settings)
    with relaying(router, settings, delivery_attempts=2):
        await_empty_outbox(redis)
    assert json.loads((tmp_path / "quotes").read_text())["text"] == QUOTE
    [letter] = dead_letters(redis)
    assert letter.error.endswith("sending it raised FileNotFoundError (attempt 2)")


def test_a_delivery_that_is_not_installed_is_refused_with_its_line(desk, cli):
    result = cli("check", "--catalog", desk)
    assert result.code == 2
    assert "quoting.yaml:36: no installed package has the delivery 'ranked'" in result.err
