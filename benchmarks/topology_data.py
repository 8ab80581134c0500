"""Real issues and changes of six projects, and the release of each that came before them."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from shunter.catalog.model import Catalog, Config, SelectorConfig
from shunter.topology.training.changes import Change, from_file

_PIP = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:")
# For each project: the command that fetches it, and the folders of the archive to index.
RELEASES = {
    "django": ((*_PIP, "django==3.0"), ["django"]),
    "sympy": ((*_PIP, "sympy==1.4"), ["sympy"]),
    "celery": ((*_PIP, "celery==5.2.1"), ["celery"]),
    "scrapy": ((*_PIP, "scrapy==2.11.0"), ["scrapy"]),
    "pytest": ((*_PIP, "pytest==7.4.0"), ["_pytest", "pytest"]),
    "rxjs": (("npm", "pack", "--silent", "rxjs@7.0.0"), ["package/src"]),
}
# The projects in each folder of the data.
KINDS = {"issues": ("django", "sympy"), "changes": ("celery", "scrapy", "pytest", "rxjs")}


def read_changes(data: Path, project: str) -> list[Change]:
    kind = next(kind for kind, projects in KINDS.items() if project in projects)
    return from_file(data / kind / f"{project}.jsonl", SelectorConfig())


def fetch_release(project: str, cache: Path) -> Path:
    """Download and unpack, once. Nothing is installed or run."""
    command, folders = RELEASES[project]
    cache.mkdir(parents=True, exist_ok=True)
    if not (cache / project).is_dir():
        with tempfile.TemporaryDirectory(dir=cache) as name:
            scratch = Path(name)
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            (archive,) = scratch.iterdir()
            options = {"format": "zip"} if archive.suffix == ".whl" else {"filter": "data"}
            shutil.unpack_archive(archive, scratch, **options)
            for folder in folders:
                shutil.copytree(scratch / folder, scratch / "release" / Path(folder).name)
            (scratch / "release").rename(cache / project)
    return cache / project


def catalog_of_releases(cache: Path, selector: SelectorConfig) -> Catalog:
    repos = {project: str(fetch_release(project, cache).resolve()) for project in RELEASES}
    return Catalog(folder=cache, config=Config(repos=repos, selector=selector))
