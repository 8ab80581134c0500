import subprocess
import sys

from tests.docs.pages import ROOT, blocks
from tests.workers import eventually


def test_the_agent_of_the_tutorial_gets_the_request_that_was_sent(cli, start_worker, tmp_path):
    cli("init", tmp_path / "helpdesk")
    start_worker(tmp_path / "helpdesk")
    assert "agents.billing" in cli("send", "you billed my card two times").out
    assert "agents.general" in cli("send", "recommend a good novel").out
    [agent] = [block.code for block in blocks(ROOT / "docs" / "tutorial.md") if "Agent(" in block.code]
    with (tmp_path / "out").open("w") as out, subprocess.Popen([sys.executable, "-c", agent], stdout=out) as process:
        try:
            printed = eventually((tmp_path / "out").read_text)
        finally:
            process.kill()
    assert printed.strip() == "Billing is looking into: you billed my card two times"
