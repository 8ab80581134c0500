"""A real rename in a real git repository, through a worker and agents that are processes of their own."""

import subprocess
import sys
from contextlib import ExitStack

from shunter import Client
from tests.checkouts import write_files
from tests.plans import rename_agent
from tests.plans.rename_agent import NEW, OLD, TESTS, git

USERS = ("cart", "billing", "shipping", "reports")
REPOSITORY = {
    "money/__init__.py": "",
    "money/rounding.py": f"def {OLD}(amount):\n    return round(amount, 2)\n",
    **{f"{name}/__init__.py": "" for name in USERS},
    **{
        f"{name}/totals.py": f"from money.rounding import {OLD}\n\n\ndef {name}_total(x):\n    return {OLD}(x)\n"
        for name in USERS
    },
    "test_totals.py": (
        "import importlib\nimport unittest\n\n\nclass Totals(unittest.TestCase):\n    def test_each(self):\n"
        f"        for name in {USERS}:\n"
        "            total = getattr(importlib.import_module(f'{name}.totals'), f'{name}_total')\n"
        "            self.assertEqual(total(1.234), 1.23)\n"
    ),
}
CATALOGUE = {
    "catalog.yaml": "format: 1\nrepos: {shop: ../shop}\nplans: {group: {budget: {seconds: 60, retries: 14}}}\n",
    "scenes/code.yaml": "name: code\nkind: code\nkeywords: [rename]\nreports: true\n",
}


def test_a_rename_survives_a_rejected_review_a_killed_agent_and_a_slow_step(tmp_path, start_worker):
    shop = write_files(tmp_path / "shop", REPOSITORY)
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(shop, *command)
    start_worker(write_files(tmp_path / "desk", CATALOGUE))

    with Client() as client, ExitStack() as running:
        agents = [subprocess.Popen([sys.executable, rename_agent.__file__, shop, tmp_path]) for _ in range(3)]
        for agent in agents:
            running.callback(agent.wait)
            running.callback(agent.kill)
        run = client.wait_plan(client.submit(f"rename {OLD} to {NEW} everywhere", repo="shop"), 180)
        assert [agent.poll() for agent in agents].count(-9) == 1

    assert (run.status, run.decision.topology.name, run.reworks) == ("done", "MULTIAGENT", 1)
    attempts = [attempt for state in run.steps for attempt in state.attempts]
    assert any(attempt.status == "answered" and attempt.usage.seconds > attempt.timeout for attempt in attempts)
    # Every group and the review spend once; so do the killed agent, the rework and the second review.
    assert run.spent.tokens == 1000 * (len(run.steps) + 3)
    for state in run.steps:
        for patch in state.artifacts:
            git(shop, "apply", text=patch.content)
    assert subprocess.run(TESTS, cwd=shop).returncode == 0
    assert subprocess.run(["git", "grep", "-q", OLD], cwd=shop).returncode == 1
