import json

from prometheus_client import REGISTRY

from shunter.catalog.model import Catalog, Config
from shunter.compile.build import compile_catalog
from shunter.messages import Outcome, Request
from shunter.router import Router
from shunter.serving.dispatcher import Dispatcher
from shunter.transport.outcomes import read_outcomes
from tests.checkouts import SHOP, write_files
from tests.serving.supervising import answer, supervising, take

FOUND = ["shop/money.py", "shop/login.py", "shop/mail/sender.py", "shop/new.py"]


def escalations():
    return REGISTRY.get_sample_value("shunter_escalations_total", {"first_choice": "FASTPATH", "to": "MULTIAGENT"}) or 0


def test_candidates_give_way_to_the_files_that_an_agent_found_and_the_outcome_is_kept(settings, redis, tmp_path):
    team = {"queue": "agents.code", "reports": True}
    config = Config(repos={"shop": "shop"}, topologies={"FASTPATH": team, "MULTIAGENT": team})
    write_files(tmp_path / "shop", SHOP)
    bundle, before = compile_catalog(Catalog(folder=tmp_path, config=config), settings), escalations()
    with supervising(settings, bundle) as client:
        dispatcher = Dispatcher(redis, settings, "task", lambda name: Router(bundle))
        request = dispatcher.route(Request("1", "fix the rounding in Cart.total", "shop"), "task").id
        first = take(redis, "agents.code")
        assert "search candidates" in first.step.contract.instructions
        answer(redis, first, "escalate", files=json.dumps(FOUND))
        for path in FOUND:
            group = take(redis, "agents.code")
            assert group.step.files == (path,)
            assert "candidates" not in group.step.contract.instructions
            answer(redis, group, files=json.dumps([path]), lines=10)
        answer(redis, take(redis, "agents.code"))
        assert client.wait_plan(request, 10).status == "done"
    assert escalations() == before + 1
    assert read_outcomes(settings, "shop") == [Outcome(request, "shop", first.text, tuple(sorted(FOUND)), 40)]
    redis.flushall()
    client.outcome(group, ["shop/money.py"], 3)
    assert read_outcomes(settings, "shop") == [Outcome(request, "shop", first.text, ("shop/money.py",), 3)]
