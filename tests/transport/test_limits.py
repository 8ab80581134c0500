"""The limit on dead letters, and the servers that are refused."""

import pytest
from redis import Redis

from shunter import BacklogFull, Client, ShunterError
from shunter.serving.private_redis import PrivateRedis, free_port
from shunter.transport.keys import Keys
from shunter.transport.server_stats import require_one_server
from tests.serving.inline import QUOTE, STREAM, drain
from tests.workers import eventually


def test_past_the_limit_dead_letters_are_kept_and_producers_refused_until_some_go(
    cli, redis, router, settings, monkeypatch
):
    monkeypatch.setenv("SHUNTER_MAX_DEAD", "5")
    for number in range(300):
        redis.xadd(STREAM, {"id": number, "text": " "})
    drain(router, settings, max_dead=5)
    assert redis.xlen("shunter:dead") == 300
    with Client() as client:
        with pytest.raises(BacklogFull, match="300 dead letters"):
            client.submit(QUOTE)
        assert cli("dead", "delete").code == 2
        assert cli("dead", "delete", "7").out == "Deleted 1.\n"
        assert cli("dead", "delete", "--cause", "invalid").out == "Deleted 299.\n"
        client.submit(QUOTE)
    assert redis.xlen(STREAM) == 1


def test_a_sharded_redis_is_found_out_by_a_script(redis):
    require_one_server(redis, Keys("shunter"))
    config = ("cluster-enabled yes", f"cluster-port {free_port()}")
    with PrivateRedis(*config) as server, Redis.from_url(server.url) as sharded:
        sharded.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: sharded.cluster("info")["cluster_state"] == "ok")
        with pytest.raises(ShunterError, match="sharded service is not supported"):
            require_one_server(sharded, Keys("shunter"))
