"""The released version, taken from git history and run with this interpreter."""

import os
import subprocess
import sys
from pathlib import Path

from tests.workers import Worker

COMMIT = "960e269"
ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent / "stored"


class ReleaseMissing(Exception):
    """Git cannot give the released commit."""


class Release:
    """Runs the release in other processes. It has its own SHUNTER_HOME, so it shares no cache with today's code."""

    def __init__(self, folder, encoders):
        source, self.home = folder / "source", folder / "home"
        source.mkdir()
        subprocess.run(["tar", "-x", "-C", source], input=_archive(), check=True)
        self.home.mkdir()
        (self.home / "encoders").symlink_to(encoders)
        self.env = {"PYTHONPATH": f"{source}/worker{os.pathsep}{source}/tasks", "SHUNTER_HOME": str(self.home)}
        imported = self.python("-c", "import shunter; print(shunter.__file__)")
        assert imported.startswith(str(source)), f"{imported} hides the release"

    def python(self, *arguments, **env):
        """Run Python with the release on its path, and return what it printed."""
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | self.env | env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def shunter(self, *arguments, **env):
        return self.python("-m", "shunter", *arguments, **env)

    def worker(self, **env):
        return Worker(**self.env, **env)


def _archive():
    try:
        command = ["git", "archive", COMMIT, "worker", "tasks"]
        return subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise ReleaseMissing(f"git history lacks the release, {COMMIT}; try `git fetch --unshallow`") from error
