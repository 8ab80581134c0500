"""The sample catalogues that ship with Shunter."""

from pathlib import Path

from shunter.catalog.schema import suggest
from shunter.errors import CatalogError

_PACKAGE = Path(__file__).resolve().parents[1]


def sample_folder(name: str) -> Path:
    """A wheel holds the samples inside the package, and a checkout at its root."""
    installed = _PACKAGE / "prototypes"
    root = installed if installed.is_dir() else _PACKAGE.parents[1] / "prototypes"
    names = sorted(path.parent.name for path in root.glob("*/catalog.yaml"))
    if name not in names:
        raise CatalogError(f"there is no sample named {name!r}; {suggest(name, names)}")
    return root / name
