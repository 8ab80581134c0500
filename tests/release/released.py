"""The released versions, taken from git history and run with this interpreter."""

import os
import subprocess
import sys
from pathlib import Path

from tests.workers import Worker

COMMITS = {"0.1": "960e269", "0.2": "c35ebe2"}
LATEST = "0.2"
ROOT = Path(__file__).parents[2]
# It has a folder for each version.
STORED = Path(__file__).parent / "stored"


class ReleaseMissing(Exception):
    """Git cannot give the released commit."""


class Release:
    """Runs a release in other processes. It has its own SHUNTER_HOME, so it shares no cache with today's code."""

    def __init__(self, version, folder, encoders):
        self.version = version
        self.source = source = folder / "source"
        self.home = folder / "home"
        source.mkdir()
        subprocess.run(["tar", "-x", "-C", source], input=_archive(COMMITS[version]), check=True)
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


def _archive(commit):
    try:
        command = ["git", "archive", commit, "worker", "tasks", "docs"]
        return subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise ReleaseMissing(f"git history lacks the release, {commit}; try `git fetch --unshallow`") from error
