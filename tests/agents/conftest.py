import time

import pytest

from shunter.messages import Limits
from shunter.plans.run import begin
from shunter.transport.wire import read_result
from tests.plans import samples
from tests.plans.samples import with_plan
from tests.workers import eventually


@pytest.fixture
def awaited():
    """The message for a step of a scene that reports, with 1,000 tokens."""
    planned = with_plan(samples.decision("asks", text="preço de 海运"), Limits(tokens=1000), samples.catalog())
    return begin(planned, samples.catalog(), time.time()).releases[0].decision


@pytest.fixture
def first_result(redis):
    return lambda: read_result(eventually(lambda: redis.xrange("shunter:results"))[0][1])
