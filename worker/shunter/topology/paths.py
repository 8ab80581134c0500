"""A repository's paths: what kind of file each is, and finding them in a request whatever characters they hold."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from shunter.topology.search_keys import WORD

_PLAIN_NAME = re.compile(r"\w+(?:[.-]\w+)*")
# At most 40 parts, which bounds the time that one token takes.
_TOKEN = r"(?:{part})(?:(?:[./\\#-]|::)(?:{part})){{0,40}}/?"
_PACKAGE_FILE = re.compile(r"(?:^|/)(?:(?:__init__|index|mod)(?:\.d)?\.\w+|(?:lib|main)\.rs)$")
_TEST_OR_DOC = re.compile(
    r"(?:^|/)(?:t|tests?|testing|__tests__|specs?|testdata|docs?|examples?)/|(?:^|/)(?:test_|conftest)"
    r"|(?:[._](?:test|spec)|Tests?)\.\w+$|\.(?:md|rst|txt)$"
)


def is_package_file(path: str) -> bool:
    """Return whether importing the file's directory imports this file, as with `__init__.py` or `index.ts`."""
    return bool(_PACKAGE_FILE.search(path))


def is_test_or_doc(path: str) -> bool:
    """Return whether the path is that of a test, an example or a document."""
    return bool(_TEST_OR_DOC.search(path))


class PathIndex:
    """Looks up files and directories by any suffix of their paths, ignoring case and Unicode composition."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = [unicodedata.normalize("NFC", path) for path in paths]
        self._files: defaultdict[str, list[int]] = defaultdict(list)
        self._folders: defaultdict[str, list[int]] = defaultdict(list)
        # Names such as `[id]` or `read me.md`, each under its longest word.
        self._unusual: defaultdict[str, set[str]] = defaultdict(set)
        for file, path in enumerate(self._paths):
            for suffix in {*_suffixes(path), *_suffixes(path.rpartition(".")[0])}:
                self._files[suffix].append(file)
            folders = accumulate(path.split("/")[:-1], "{}/{}".format)
            for suffix in {suffix for folder in folders for suffix in _suffixes(folder)}:
                self._folders[suffix].append(file)
            for name in path.lower().split("/"):
                if not _PLAIN_NAME.fullmatch(name):
                    self._unusual[max(WORD.findall(name), key=len, default="")].add(name)

    def tokens(self, text: str) -> list[str]:
        """Return the text's words, dotted names and paths. A file or folder name of the repository is never split."""
        lower = text.lower()
        names = {name for word in {"", *WORD.findall(lower)} for name in self._unusual.get(word, ()) if name in lower}
        parts = [rf"{re.escape(name)}(?!\w)" for name in sorted(names, key=lambda name: (-len(name), name))]
        return re.findall(_TOKEN.format(part="|".join([*parts, r"\w+"])), text, re.IGNORECASE)

    def folder(self, path: str) -> list[int]:
        """Return the files under the directories whose paths end in `path`."""
        return self._folders.get(path.replace("\\", "/").strip("/").lower(), [])

    def ending_in(self, suffix: str) -> list[int]:
        """Return the files whose paths end in `suffix`, with or without an extension. The most exact match wins."""
        files = self._files.get(suffix.lower(), [])
        whole = [file for file in files if self._paths[file].lower() == suffix.lower()] or files
        return [file for file in whole if self._paths[file].endswith(suffix)] or whole

    def file(self, path: str, by_name: bool = True) -> list[int]:
        """Return the files that `path` names, which may start at any root, as in a traceback or a link.

        A path whose directory matches nothing is probably another project's, so its name alone counts only if it
        is unique and `by_name` is set.
        """
        parts = path.replace("\\", "/").split("/")
        for start in range(len(parts)):
            if files := self.ending_in("/".join(parts[start:])):
                is_name_alone = 0 < start == len(parts) - 1 and "/" in self._paths[files[0]]
                return [] if is_name_alone and (len(files) > 1 or not by_name) else files
        return []


def _suffixes(path: str) -> list[str]:
    """Return the suffixes of a path in lower case: `a/b/c`, `b/c` and `c`."""
    parts = path.lower().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
