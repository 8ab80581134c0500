"""semantic-router, installed from PyPI into an environment of its own."""

import subprocess
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

from shunter.cli.console import note
from shunter.settings import Settings

VERSION = "1.1.1"


def rival_python() -> Path:
    """The interpreter of that environment, which is made under SHUNTER_HOME the first time."""
    folder = Settings().home / "benchmarks" / f"semantic-router-{VERSION}"
    paths = sysconfig.get_paths("venv", {"base": str(folder), "platbase": str(folder)})
    python, ready = Path(paths["scripts"], "python"), folder / "ready"
    if not ready.exists():
        note(f"Installing semantic-router {VERSION} into {folder}. This happens once.")
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        # Our packages come after its own, so both sides run the same torch and none is downloaded.
        Path(paths["purelib"], "shared.pth").write_text(sysconfig.get_path("purelib"))
        wanted = [f"semantic-router[fastembed]=={VERSION}", f"torch=={version('torch')}"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *wanted], check=True)
        ready.touch()
    return python
