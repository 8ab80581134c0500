import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from shunter.messages import to_json
from shunter.plans.artifacts import artifact_problem
from tests.plans.samples import decision
from tests.workers import eventually

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "agent.mjs"


@pytest.mark.skipif(not shutil.which("node") and not os.environ.get("CI"), reason="Node.js is not installed")
def test_the_node_agent_finishes_what_it_held_and_skips_a_step_whose_plan_is_gone(
    tmp_path, redis, awaited, first_result
):
    install = ["npm", "install", "--prefix", tmp_path, "--no-package-lock", "--no-audit", "--ignore-scripts", "redis"]
    subprocess.run(install, check=True, timeout=300)
    shutil.copy(EXAMPLE, tmp_path)
    redis.lpush("q:held:one", to_json(awaited))
    redis.lpush("q", to_json(replace(awaited, id="expired")), to_json(decision("mute")), "not JSON")

    with subprocess.Popen(["node", EXAMPLE.name, "q", "one"], cwd=tmp_path) as node:
        try:
            result = first_result()
            assert eventually(lambda: redis.lrange("q:failed", 0, -1)) == [b"not JSON"]
        finally:
            node.kill()
    assert (result.delivery_id, result.status, result.usage.calls) == (awaited.delivery_id, "done", 1)
    assert result.artifacts[0].content == f"handled: {awaited.text}"
    assert artifact_problem(result.artifacts) is None
    assert redis.xlen("shunter:results") == 1
    assert not redis.exists("q", "q:held:one")
