"""The supervisor's storage and queues. Its rules are tested in tests/plans."""

import pytest

from shunter import Client
from shunter.catalog.model import Catalog
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.serving.supervisor import Supervisor
from shunter.settings import Settings
from shunter.transport.stream_reader import StreamReader
from tests.serving.inline import dead_letters, delivered, drain

THREE_PARTS = "Send me the balance sheet. Then quote sea freight to Porto. Then draft an email to the carrier."


@pytest.fixture(scope="module")
def router(logistics):
    scenes = tuple(scene.model_copy(update={"reports": scene.name == "finance"}) for scene in logistics.scenes)
    return Router(compile_catalog(Catalog(folder=logistics.folder, scenes=scenes), Settings()))


def answer_finance(router, redis, settings, **fields):
    [step] = delivered(redis, "agents.finance")
    redis.xadd("shunter:results", {"delivery_id": step["delivery_id"], "status": "done", **fields})
    results = StreamReader(redis, "shunter:results", "me").read(10, wait=False)
    Supervisor(redis, settings, lambda name: router).handle(results, overdue=False)


@pytest.mark.parametrize(("command", "cause"), [("SET", "undeliverable"), ("LPUSH", "queue_full")])
def test_a_later_step_that_its_queue_refuses_fails_with_the_cause(router, settings, redis, command, cause):
    request = Client().submit(THREE_PARTS)
    drain(router, settings)
    redis.execute_command(command, "agents.quoting", "in the way")
    answer_finance(router, redis, settings.model_copy(update={"max_queue_depth": 1}))
    run = Client().plan(request)
    assert [state.status for state in run.steps] == ["done", "failed", "cancelled"]
    assert (run.status, cause in run.cause) == ("failed", True)
    assert (redis.llen("agents.email"), redis.xlen("shunter:results")) == (0, 0)


def test_usage_that_budgets_do_not_count_is_passed_over(router, settings, redis):
    request = Client().submit(THREE_PARTS)
    drain(router, settings)
    answer_finance(router, redis, settings, usage='{"tokens": 10, "cost": 0.02}')
    run = Client().plan(request)
    assert (run.status, run.spent.tokens, dead_letters(redis)) == ("done", 10, [])
