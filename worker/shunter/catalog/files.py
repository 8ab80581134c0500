"""Reading users' files as text, and writing files so that a failure or a second writer loses nothing."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from math import inf
from pathlib import Path

import charset_normalizer

from shunter.errors import CatalogError

# What Excel and Notepad save, in order of preference. The library's own ranking takes "€1" in UTF-8 for Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# The library's own limit. Text that looks more garbled than this is in another code page.
_MAX_CHAOS = 0.2
_locked_folders: ContextVar[tuple[Path, ...]] = ContextVar("locked_folders", default=())


def read_text(path: Path) -> str:
    """Return a file's text, with "\\n" at the end of each line. Raise `CatalogError` if it cannot be read."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror}") from None
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    decoded = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if decoded is None or (decoded.encoding == "cp1252" and decoded.chaos > _MAX_CHAOS):
        raise CatalogError(f"{path} is not UTF-8 text; save it as UTF-8 (in Excel, as 'CSV UTF-8' or XLSX)")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make other processes and threads that lock the folder wait. A thread may nest it. The folder is created.

    Hold it from reading a catalogue's files until they are written back. The lock is on the folder itself, so it
    leaves no file in a folder that is under version control.
    """
    folder = folder.resolve()
    with ExitStack() as stack:
        if folder not in _locked_folders.get():
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            stack.callback(_locked_folders.reset, _locked_folders.set((*_locked_folders.get(), folder)))
        yield


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Write all of the files or, after an error or an interrupt, none. A file that exists keeps its mode and owner.

    Each is written under a temporary name, and only then are all renamed into place, in order.
    """
    drafts: dict[Path, Path] = {}
    backups: dict[Path, Path] = {}
    with ExitStack() as temporary_files:
        for path, content in contents.items():
            target = path.resolve()
            data = content.encode() if isinstance(content, str) else content
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                drafts[target] = temporary_files.enter_context(_temporary_copy(target, data))
                if target.exists():
                    backups[target] = temporary_files.enter_context(_temporary_copy(target, target.read_bytes()))
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        try:
            for target, draft in drafts.items():
                draft.replace(target)
        except BaseException:
            for target in [target for target, draft in drafts.items() if not draft.exists()]:
                if target in backups:
                    backups[target].replace(target)
                else:
                    target.unlink()
            raise


@contextmanager
def _temporary_copy(target: Path, data: bytes) -> Iterator[Path]:
    """Yield a hidden file beside `target` that holds `data` and has the target's mode and owner."""
    path = target.with_name(f".shunter-{secrets.token_hex(8)}.tmp")
    try:
        with path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, path)
                # Only root may give a file to another user.
                with suppress(PermissionError):
                    os.chown(path, target.stat().st_uid, target.stat().st_gid)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield path
    finally:
        path.unlink(missing_ok=True)
