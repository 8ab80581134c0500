"""Real issues and changes of six projects, and the release of each that came before them."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from shunter.catalog.model import Catalog, Config, SelectorConfig
from shunter.topology.training.changes import Change, from_file

_PIP = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:")
_NPM = ("npm", "pack", "--silent")
RELEASES = {
    "django": "django==3.0",
    "sympy": "sympy==1.4",
    "celery": "celery==5.2.1",
    "scrapy": "scrapy==2.11.0",
    "pytest": "pytest==7.4.0",
    "rxjs": "rxjs@7.0.0",
}
# The projects in each folder of the data.
KINDS = {"issues": ("django", "sympy"), "changes": ("celery", "scrapy", "pytest", "rxjs")}


def read_changes(data: Path, project: str) -> list[Change]:
    kind = next(kind for kind, projects in KINDS.items() if project in projects)
    return from_file(data / kind / f"{project}.jsonl", SelectorConfig())


def fetch_release(release: str, cache: Path) -> Path:
    """Download and unpack, once, a wheel such as `flask==3.0.0` or the src/ of an npm package such as `rxjs@7.0.0`.

    Nothing is installed or run.
    """
    folder = cache / release.replace("/", "-")
    if folder.is_dir():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    is_wheel = "==" in release
    with tempfile.TemporaryDirectory(dir=cache) as name:
        scratch = Path(name)
        subprocess.run([*(_PIP if is_wheel else _NPM), release], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        (archive,) = scratch.iterdir()
        if is_wheel:
            shutil.unpack_archive(archive, scratch / "release", format="zip")
            shutil.rmtree(next(scratch.glob("release/*.dist-info")))
        else:
            shutil.unpack_archive(archive, scratch, filter="data")
            shutil.copytree(scratch / "package/src", scratch / "release/src")
        (scratch / "release").rename(folder)
    return folder


def catalog_of_releases(cache: Path, selector: SelectorConfig) -> Catalog:
    repos = {project: str(fetch_release(release, cache).resolve()) for project, release in RELEASES.items()}
    return Catalog(folder=cache, config=Config(repos=repos, selector=selector))
