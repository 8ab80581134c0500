"""Reading users' files as text, and writing files so that a failure leaves the old ones intact."""

from collections.abc import Mapping
from pathlib import Path

from shunter.errors import CatalogError


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text without its byte order mark. Raise `CatalogError` if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CatalogError(f"{path} is not UTF-8 text; save it as UTF-8 (in Excel, as 'CSV UTF-8' or XLSX)") from None
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror}") from None


def write_together(contents: Mapping[Path, str]) -> None:
    """Write each text to a temporary file, and only when all are written rename them into place, in order."""
    drafts = {}
    try:
        for path, text in contents.items():
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".{target.name}.draft")
            drafts[draft] = target
            draft.write_text(text, encoding="utf-8")
        for draft, target in drafts.items():
            draft.replace(target)
    finally:
        for draft in filter(Path.is_file, drafts):
            draft.unlink()
