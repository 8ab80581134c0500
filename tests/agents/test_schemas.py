import json
from pathlib import Path

import pytest
from jsonschema import ValidationError, validate

from shunter import Job
from shunter.agents.run_handler import run_job
from shunter.agents.schemas import schemas
from shunter.messages import to_json
from tests.plans.samples import catalog, decision, with_plan

FOLDER = Path(__file__).parents[2] / "schemas"


def stored(name):
    return json.loads((FOLDER / f"{name}.schema.json").read_text())


def test_the_schemas_are_current():
    found = {path.name: json.loads(path.read_text()) for path in FOLDER.iterdir()}
    assert found == schemas(), "run: python -m shunter.agents.schemas schemas"


def test_real_messages_validate(router, awaited):
    texts = ["has CX880 landed yet", "sing to me", "quote sea freight to Santos and then draft an email to the client"]
    for message in [*router.route_many(texts), with_plan(decision(topology="MULTIAGENT"), None, catalog()), awaited]:
        validate(json.loads(to_json(message)), stored("decision"))
    validate(json.loads(to_json(run_job(lambda job: job.attach("a", "b"), Job(awaited)))), stored("result"))
    validate({"text": "hello", "budget": {"tokens": 5}}, stored("request"))


@pytest.mark.parametrize("fields", [{"status": "finished"}, {"usage": {"tokens": -1}}, {"usage": {"token": 1}}])
def test_a_result_that_a_worker_would_refuse_does_not_validate(fields):
    with pytest.raises(ValidationError):
        validate({"delivery_id": "r", "status": "done", **fields}, stored("result"))
