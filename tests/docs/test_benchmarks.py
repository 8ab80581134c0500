import re
import subprocess
import sys

import pytest

from tests.docs.pages import ROOT

PAGE = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"python -m (benchmarks\.\w+)([^`\n]*)", PAGE)


@pytest.mark.parametrize("module", sorted({module for module, _ in COMMANDS}))
def test_each_documented_benchmark_starts_and_has_its_documented_flags(module):
    done = subprocess.run([sys.executable, "-m", module, "--help"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    flags = {flag for name, rest in COMMANDS if name == module for flag in re.findall(r"--[\w-]+", rest)}
    assert flags <= set(re.findall(r"--[\w-]+", done.stdout))
