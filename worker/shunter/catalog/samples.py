"""The catalogues that ship with Shunter: the samples, and the starter."""

from pathlib import Path

from shunter.catalog.files import write_together
from shunter.catalog.loader import read_sources
from shunter.errors import CatalogError
from shunter.text import suggest

_PACKAGE = Path(__file__).resolve().parents[1]
_STARTER = _PACKAGE / "catalog" / "starter"


def sample_folder(name: str) -> Path:
    """Return a sample's folder. It is inside the package in a wheel, and at the root in a checkout."""
    installed = _PACKAGE / "prototypes"
    root = installed if installed.is_dir() else _PACKAGE.parents[1] / "prototypes"
    names = sorted(path.parent.name for path in root.glob("*/catalog.yaml"))
    if name not in names:
        raise CatalogError(f"there is no sample named {name!r}; {suggest(name, names)}")
    return root / name


def create_catalog(folder: Path, sample: str | None = None) -> list[Path]:
    """Copy a sample, or the starter if none is named, into `folder`. Return the files written."""
    source = _STARTER if sample is None else sample_folder(sample)
    if folder.is_file():
        raise CatalogError(f"{folder} is a file; name a folder")
    if existing := next(iter(read_sources(folder)), None):
        raise CatalogError(f"{existing} already exists; choose another folder")
    files = {folder / path.relative_to(source): text for path, text in read_sources(source).items()}
    write_together(files)
    return list(files)
