"""Routing the same requests with this checkout and with an earlier commit, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
# Release 0.2.
BASELINE = "c35ebe2"
_PROGRAM = """
import json, sys
from shunter import load_router

router = load_router(sys.argv[1])
for text, repo in json.load(sys.stdin):
    decision = router.route(text, repo)
    scenes = [step.scene for step in decision.plan.steps] if decision.plan else [decision.scene]
    topology = decision.topology and decision.topology.name
    print(json.dumps({"scenes": scenes, "topology": topology, "layer": decision.layer, "flags": decision.flags}))
"""


def decisions_of(catalog: Path, requests: Sequence[tuple[str, str | None]], commit: str | None) -> list[dict[str, Any]]:
    """Return each request's `scenes`, `topology`, `layer` and `flags`. A `commit` of None is this checkout."""
    with tempfile.TemporaryDirectory() as scratch:
        source = ROOT
        if commit:
            source = Path(scratch)
            archive = source / "source.tar"
            subprocess.run(["git", "archive", "-o", archive, commit, "worker"], cwd=ROOT, check=True)
            shutil.unpack_archive(archive, source, filter="data")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SHUNTER_LLM")}
        environment["PYTHONPATH"] = str(source / "worker")
        command = [sys.executable, "-c", _PROGRAM, catalog]
        output = subprocess.check_output(command, input=json.dumps(requests), env=environment, text=True)
    return [json.loads(line) for line in output.splitlines()]


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def share(flags: Sequence[bool]) -> str:
    """Return a count such as "3 of 40 (7.5%)"."""
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.1%})"
