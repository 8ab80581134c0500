"""The requests here are model-written."""

import json
from itertools import product

from shunter import Client
from shunter.catalog.samples import sample_folder
from tests.workers import eventually

THINGS = ["mattress", "pillow", "bed", "sofa", "duvet", "topper", "cot", "sheet", "frame", "blanket", "bunk"]
ASKS = ["price", "size", "emi", "offer", "warranty", "colour", "return", "cod", "trial", "stock"]
CHAT = [f"{ask} {thing}" for ask, thing in product(ASKS, THINGS)]


def test_a_worker_reports_unlike_traffic_in_status_and_metrics(start_worker, cli):
    worker = start_worker(sample_folder("logistics"))
    assert worker.metric("shunter_traffic_unlike_examples") == 0
    with Client() as client:
        client.submit_many(CHAT)
    eventually(lambda: worker.metric("shunter_traffic_unlike_examples") == 1)
    assert worker.metric("shunter_traffic_shift") > 0.9
    eventually(lambda: any("unlike" in line for line in json.loads(cli("status", "--json").out)["warnings"]))
