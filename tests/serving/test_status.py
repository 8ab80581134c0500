import json

import pytest

from shunter.serving.bundle_watcher import BundleWatcher
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys


@pytest.fixture
def limit_memory(redis):
    yield lambda share: redis.config_set("maxmemory", int(redis.info("memory")["used_memory"] / share))
    redis.config_set("maxmemory", 0)


@pytest.mark.parametrize(("share", "state"), [(0.5, None), (0.88, "Redis is nearly full"), (1.2, "Redis is full")])
def test_status_warns_near_maxmemory_and_names_the_queue_that_fills_it(bundle, redis, cli, limit_memory, share, state):
    BundleRegistry(redis, Keys("shunter")).publish(bundle)
    redis.lpush("agents.finance", *["x" * 1000] * 3000)
    redis.lpush("agents.email", "x")
    limit_memory(share)
    status = json.loads(cli("status", "--json").out)
    warnings = [warning for warning in status["warnings"] if "maxmemory of" in warning]
    assert [warning.partition(":")[0] for warning in warnings] == ([state] if state else [])
    assert all("largest queues are agents.finance (3." in warning for warning in warnings)
    assert status["queues"] == {"agents.finance": 3000, "agents.email": 1}
    assert "agents.finance: 3,000" in cli("status").out


def test_two_prefixes_that_deliver_to_one_queue_are_warned(logistics, settings, redis, cli, monkeypatch, caplog):
    assert "also delivers" not in cli("publish", "--catalog", logistics.folder).err
    assert "also delivers" not in cli("status").err
    monkeypatch.setenv("SHUNTER_PREFIX", "staging")
    assert "prefix 'shunter' also delivers to agents.email" in cli("publish", "--catalog", logistics.folder).err
    assert "prefix 'shunter' also delivers" in cli("status").err
    BundleWatcher(redis, settings).poll()
    [logged] = [record.fields["error"] for record in caplog.records if record.msg == "queues_shared"]
    assert "prefix 'staging'" in logged
