import time

import pytest

from shunter.messages import Limits, to_json
from shunter.plans.run import begin
from shunter.transport.wire import read_result
from tests.plans import samples
from tests.plans.samples import with_plan
from tests.workers import eventually


@pytest.fixture
def awaited(redis):
    """The message for a step of a scene that reports, with 1,000 tokens. Its plan is in Redis."""
    planned = with_plan(samples.decision("asks", text="preço de 海运"), Limits(tokens=1000), samples.catalog())
    started = begin(planned, samples.catalog(), time.time())
    redis.set("shunter:plan:r", to_json(started.run))
    return started.releases[0].decision


@pytest.fixture
def first_result(redis):
    """Wait for a result that is not a progress report."""

    def results():
        found = (read_result(fields) for _, fields in redis.xrange("shunter:results"))
        return [result for result in found if result.status != "progress"]

    return lambda: eventually(results)[0]
