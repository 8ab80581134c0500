import json
import subprocess
import sys

import pytest

from shunter import celery_agent
from shunter.deliveries.celery_task import task_message
from shunter.messages import to_json
from tests.plans.samples import decision

pytestmark = pytest.mark.slow

TASKS = """
import os
from celery import Celery
from shunter import celery_agent

app = Celery(broker=os.environ["SHUNTER_REDIS_URL"])

@app.task(name="quote")
@celery_agent
def quote(job):
    job.spend(tokens=40)
    job.attach("quote", job.text)
"""


def test_a_celery_task_reports_like_any_agent(tmp_path, redis, awaited, first_result):
    (tmp_path / "freight.py").write_text(TASKS)
    redis.lpush("q", task_message("quote", "q", [json.loads(to_json(awaited))], {}))
    command = [sys.executable, "-m", "celery", "-A", "freight", "worker", "-Q", "q", "-P", "solo", "--without-mingle"]
    with subprocess.Popen(command, cwd=tmp_path) as celery:
        try:
            result = first_result()
        finally:
            celery.kill()
    assert (result.status, result.usage.tokens, result.artifacts[0].content) == ("done", 40, awaited.text)


def test_a_failure_that_no_supervisor_awaits_is_left_to_celery(redis):
    with pytest.raises(ZeroDivisionError):
        celery_agent(lambda job: 1 / 0)(json.loads(to_json(decision("mute"))))
    assert not redis.exists("shunter:results")
