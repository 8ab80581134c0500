import shutil

import pytest

from shunter import Client
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Decision, Outcome, from_json
from shunter.transport.outcomes import read_outcomes
from tests.checkouts import SHOP, write_files
from tests.workers import eventually

CATALOG = "format: 1\nrepos: {shop: ../shop}\ntopologies: {MULTIAGENT: {queue: agents.team}}\n"


def test_a_worker_without_a_checkout_decides_counts_refuses_and_swaps(cli, start_worker, redis, settings, tmp_path):
    folder = write_files(tmp_path / "catalog", {"catalog.yaml": CATALOG})

    def publish(files):
        write_files(tmp_path / "shop", files)
        assert cli("publish", "--catalog", folder).code == 0
        shutil.rmtree(tmp_path / "shop")

    publish(SHOP)
    worker = start_worker(SHUNTER_HOME=tmp_path / "elsewhere")
    with Client() as client:

        def decide(text, **options):
            return client.wait(client.submit(text, repo="shop", **options), 60)

        assert decide("fix the typo in Cart.total").queue == "agents.code"
        wide = decide("rename round_price")
        assert (wide.topology.name, len(wide.plan.steps)) == ("MULTIAGENT", 5)
        assert from_json(Decision, redis.rpop("agents.team")).step.files == ("shop/money.py",)
        assert decide("rename round_price", budget={"tokens": 5000}).topology.name == "SUBAGENT"
        assert decide("rename round_price", budget={"tokens": 1}).reason == "over_budget"
        eventually(lambda: worker.metric("shunter_topologies_total", topology="MULTIAGENT"))
        assert decide("rename round_price", max_topology="subagent").topology.name == "SUBAGENT"
        assert decide("it rounds down", subject="Cart.total", topology="SUBAGENT").topology.files[0] == "shop/cart.py"
        with pytest.raises(InvalidMessage, match="one of: FASTPATH"):
            decide("fix it", topology="huge")

        client.outcome(wide.id, files=["shop/cart.py"])
        client.outcome(wide.id, files=["shop/money.py"], lines=2)
        assert read_outcomes(settings, "shop") == [Outcome(wide.id, "shop", wide.text, ("shop/money.py",), 2)]
        for files, lines in ([], 1), (3, 1), ("shop/cart.py", 1), (["a.py"], -1):
            with pytest.raises(InvalidMessage, match=r"files|lines"):
                client.outcome(wide.id, files=files, lines=lines)
        with pytest.raises(ShunterError, match="no decision"):
            client.outcome("unheard-of", files=["a.py"], lines=1)

        redis.xadd("shunter:requests", {"text": "fix it", "repo": "shoop"})
        ((_, letter),) = eventually(lambda: redis.xrange("shunter:dead"))
        assert b"known: shop" in b" ".join(letter.values())

        publish(SHOP | {"shop/tax.py": "def add_vat(): ..."})
        eventually(lambda: decide("fix the typo in add_vat").topology.files == ("shop/tax.py",))
