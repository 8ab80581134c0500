import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

pytestmark = pytest.mark.slow


def test_the_demo_runs_its_plans_to_the_end_and_cleans_up_after_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "shunter", "demo", "--keep"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line for line in demo.stderr if "Label requests" in line).split()[-1]
            task = httpx.post(f"{url}/api/next", headers={"X-Reviewer": "ann"}, timeout=120, trust_env=False).json()
            assert "quoting" in task["likely"]
            children = psutil.Process(demo.pid).children(recursive=True)
            demo.send_signal(signal.SIGINT)
            shown, complaints = demo.communicate(timeout=60)
        finally:
            demo.terminate()
    assert "quoting + payment_follow_up + finance" in shown
    assert [line.partition(": ")[2] for line in shown.splitlines() if line.startswith("Plan ")] == [
        "done",
        "done, MULTIAGENT",
        "done, FASTPATH → SUBAGENT",
    ]
    assert re.search(r"by sea, please .*quoting.*thanks! +agents.flight_status +context", shown, re.DOTALL)
    assert "The example agent on agents.quoting would now deal with" in shown
    assert "retries 1/" in shown
    assert "Traceback" not in complaints
    assert len(children) == 3
    assert not any(child.is_running() for child in children)
