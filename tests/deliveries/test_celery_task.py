import json
import sys

import pytest

from shunter import Client
from tests.deliveries.catalogs import delivering
from tests.serving.inline import QUOTE, dead_letters, delivered, drain
from tests.workers import Worker, eventually

AGENT = (sys.executable, "-m", "celery", "-A", "tests.tasks.celery_agent", "worker", "-P", "solo", "--without-mingle")
MONEY = {"__type__": "money", "__value__": "3"}


@pytest.mark.parametrize("meta", [MONEY, {"lines": [{"__type__": "decimal", "__value__": "3"}]}])
def test_meta_that_celery_would_drop_or_change_makes_a_dead_letter(bundle, settings, redis, meta):
    Client().submit(QUOTE, meta=meta)
    Client().submit(QUOTE, meta=MONEY | {"currency": "EUR"})
    drain(delivering(bundle, quoting={"deliver": "celery", "task": "agent.handle"}), settings)
    [letter] = dead_letters(redis)
    assert (letter.cause, "__type__" in letter.error) == ("undeliverable", True)
    assert redis.llen("agents.quoting") == 1


def test_a_keyword_argument_gets_a_field_that_the_message_leaves_out(bundle, settings, redis):
    kwargs = {"chat": "conversation", "earlier": "rerouted_from"}
    Client().submit(QUOTE)
    drain(delivering(bundle, quoting={"deliver": "celery", "task": "agent.handle", "kwargs": kwargs}), settings)
    [task] = delivered(redis, "agents.quoting")
    assert json.loads(task["body"])[1] == {"chat": None, "earlier": []}


def test_an_agent_whose_app_has_a_global_keyprefix_gets_its_tasks(bundle, settings, redis):
    quoting = {"deliver": "celery", "task": "agent.handle", "kwargs": {"text": "text"}, "global_keyprefix": "shop:"}
    Client().submit(QUOTE, meta=MONEY)
    drain(delivering(bundle, quoting=quoting), settings)
    with Worker(command=(*AGENT, "-Q", "agents.quoting"), AGENT_TRANSPORT_OPTIONS='{"global_keyprefix": "shop:"}'):
        assert json.loads(eventually(lambda: redis.lpop("handled"))) == [[], {"text": QUOTE}]
