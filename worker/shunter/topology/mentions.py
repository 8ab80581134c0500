"""Resolve the paths, identifiers and quoted messages in a request to files."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from shunter.topology.code_index import CodeIndex
from shunter.topology.paths import PathIndex
from shunter.topology.search_keys import STOP_WORDS, import_key, phrase_keys, spelling_key
from shunter.topology.sections import Sections

# The most mentions of each kind that are resolved, which bounds the time of a decision.
MAX_MENTIONS = 24

# A plain word that the examples of code requests have more often than this, such as "function", is taken for no name.
MAX_NAME_FREQUENCY = 8

_PLAIN_WORD = re.compile(r"\b[A-Za-z]{3,}\b", re.ASCII)
# What follows the file in `cart.py#L12` and `test_cart.py::test_total`.
_ANCHOR = re.compile(r"(?:#|::)[^/]*$")
_SEPARATOR = re.compile(r"[./\\#]|::")
_CODE_SHAPED = re.compile(r"[_/\\#:]|\D\.|\.\D|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
# `quoted`, called(), and the scope of "fix(scope): ..." or "scope: ...".
_MARKED = re.compile(r"[`'\"]([\w.]+)[`'\"(]|\b(\w+)\(\)|^\w+\((\w+)\)!?:|^(?!docs?:|fix:|tests?:)(\w+):")
# A product with its version, such as "SymPy 1.4", names no code.
_VERSION = re.compile(r"(?<![\w./])[A-Za-z]+(?: v?|==)\d+\.\d[\w.]*")
_CAPITALISED = re.compile(r"(?<=\w )[A-Z]\w+")
_QUOTE = re.compile(r""""([^"\n]+)"|“([^”\n]+)”|`([^`\n]+)`|(?<!\w)'([^'\n]+)'(?!\w)""")


@dataclass(frozen=True, slots=True)
class Mention:
    """Something in a request that the index knows.

    `files` are where it is defined or, for the kinds `import` and `use`, the files that import or contain the name.
    """

    text: str
    kind: Literal["file", "folder", "symbol", "import", "use", "quote", "frame"]
    files: tuple[int, ...]
    symbols: tuple[int, ...] = ()


class Resolver:
    """Finds a request's mentions in one repository."""

    def __init__(self, index: CodeIndex) -> None:
        self._index = index
        self._paths = PathIndex(index.paths)

    def resolve(self, sections: Sections) -> tuple[Mention, ...]:
        """Return the mentions in the title and prose, the source of each error message, and each frame's file.

        Names in a code sample are not mentions: a sample mostly uses code that works.
        """
        text = _VERSION.sub("", f"{sections.title}\n{sections.prose}")
        quotes = [*sections.errors, *("".join(groups) for groups in _QUOTE.findall(text))]
        found = [self._quote(quote) for quote in quotes[:MAX_MENTIONS]]
        found += map(self._name, self._written_as_code(text)[:MAX_MENTIONS])
        found += map(self._frame, list(dict.fromkeys(sections.frames))[:MAX_MENTIONS])
        return tuple(dict.fromkeys(mention for mention in found if mention))

    def plain_name(self, order: str, frequencies: Mapping[str, int]) -> Mention | None:
        """Return the plain word that is likeliest to be a name, as `uuid` is in "rename uuid".

        Top-level definitions and imports come first, and then the word that is rarest in `frequencies`.
        """
        words = _plain_words(order, frequencies)
        found = [mention for mention in map(self._name, words) if mention and mention.kind != "folder"]

        def doubt(mention: Mention) -> tuple[bool, bool, int]:
            return not self._is_shared(mention), mention.kind == "use", frequencies.get(mention.text.lower(), 0)

        return min(found, key=doubt, default=None)

    def common_name(self, order: str, frequencies: Mapping[str, int]) -> Mention | None:
        """Return the top-level definition that a common word names, as in "rename the function allow".

        The first word is left out, since it is the order's verb.
        """
        words = list(dict.fromkeys(_PLAIN_WORD.findall(order)))[1:MAX_MENTIONS]
        found = (self._name(word) for word in words if word in self._index.symbols_named)
        shared = [mention for mention in found if mention and mention.symbols and self._is_shared(mention)]
        return min(shared, key=lambda mention: frequencies.get(mention.text.lower(), 0), default=None)

    def plain_folder(self, order: str, frequencies: Mapping[str, int]) -> Mention | None:
        """Return the directory that a plain word names in the plural, as backends/ is by "every backend"."""
        for word in _plain_words(order, frequencies):
            if files := self._paths.folder(word.removesuffix("s") + "s"):
                return Mention(word, "folder", tuple(files))
        return None

    def is_clear_name(self, mention: Mention, frequencies: Mapping[str, int]) -> bool:
        """Return whether it is surely meant as a definition: it looks like code, or is exported and no common word."""
        frequency = frequencies.get(mention.text.lower(), 0)
        if not mention.symbols:
            return mention.kind == "import" and not frequency
        most = MAX_NAME_FREQUENCY if mention.text[0].isupper() else 0
        return is_code_shaped(mention.text) or (self._is_shared(mention) and frequency <= most)

    def _is_shared(self, mention: Mention) -> bool:
        """Return whether other files can import what is mentioned."""
        return mention.kind == "import" or any(self._index.symbol_parent[symbol] < 0 for symbol in mention.symbols)

    def _frame(self, path: str) -> Mention | None:
        files = self._paths.file(path, by_name=False)
        return Mention(path, "frame", tuple(files)) if files else None

    def _written_as_code(self, text: str) -> list[str]:
        """Return the tokens that look like code, are quoted as code, or are capitalised as a symbol is."""
        marked = {name for groups in _MARKED.findall(text) for name in groups}
        capitalised = (word for word in _CAPITALISED.findall(text) if word.lower() not in STOP_WORDS)
        marked.update(word for word in capitalised if word in self._index.symbols_named)
        return [token for token in dict.fromkeys(self._paths.tokens(text)) if token in marked or is_code_shaped(token)]

    def _name(self, token: str) -> Mention | None:
        parts = [part for part in _SEPARATOR.split(token) if part]
        if not parts:
            return None
        folder = self._paths.folder(token) or self._paths.folder("/".join(parts))
        if folder and ("/" in token or "\\" in token):
            return Mention(token, "folder", tuple(folder))
        if files := self._file(token, parts):
            symbols = self._symbols(parts, files)
            return Mention(token, "file", self._owners(symbols) or tuple(files), symbols)
        importers = self._index.files_with(import_key(token))
        symbols = () if folder and len(parts) > 1 else self._symbols(parts, None)
        # What files import cannot be a method or an inner function that happens to share its name.
        if any(not importers or self._index.symbol_parent[symbol] < 0 for symbol in symbols):
            return Mention(token, "symbol", self._owners(symbols), symbols)
        if folder:
            return Mention(token, "folder", tuple(folder))
        if importers:
            return Mention(token, "import", tuple(importers))
        users = [] if _looks_like_path(token) else self._index.files_with(spelling_key(parts[-1]))
        return Mention(token, "use", tuple(users)) if users else None

    def _file(self, token: str, parts: list[str]) -> list[int]:
        """Return the files that a token names, as a path from any root or as a module with an optional member."""
        if "." in token and (files := self._paths.file(token) or self._paths.file(_ANCHOR.sub("", token))):
            return files
        modules = ("/".join(parts[:end]) for end in range(len(parts), min(len(parts) - 1, 1), -1))
        return next(filter(None, map(self._paths.ending_in, modules)), [])

    def _symbols(self, parts: list[str], within: list[int] | None) -> tuple[int, ...]:
        """Return the symbols that a dotted name means: for `A.b`, the b in A, else A itself, else any b."""
        index = self._index
        last = index.symbols_named.get(parts[-1], [])
        outer = index.symbols_named.get(parts[-2], []) if len(parts) > 1 and parts[-2][0].isupper() else []
        symbols = [symbol for symbol in last if index.symbol_parent[symbol] in outer] if outer else last
        return tuple(symbol for symbol in symbols or outer if within is None or index.symbol_file[symbol] in within)

    def _owners(self, symbols: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(int(self._index.symbol_file[symbol]) for symbol in symbols))

    def _quote(self, quote: str) -> Mention | None:
        """Return the files whose strings hold most of the quote's word pairs. Values filled into a message vary."""
        pairs = phrase_keys(quote)[:MAX_MENTIONS] if " " in quote else []
        votes = Counter(file for pair in pairs for file in self._index.files_with(pair))
        if not votes or (most := max(votes.values())) < max(2, len(pairs) / 2):
            return None
        return Mention(quote, "quote", tuple(sorted(file for file in votes if votes[file] == most)))


def is_code_shaped(token: str) -> bool:
    return bool(_CODE_SHAPED.search(token))


def _plain_words(order: str, frequencies: Mapping[str, int]) -> list[str]:
    words = (word for word in dict.fromkeys(_PLAIN_WORD.findall(order)) if word.lower() not in STOP_WORDS)
    return [word for word in words if frequencies.get(word.lower(), 0) <= MAX_NAME_FREQUENCY][:MAX_MENTIONS]


def _looks_like_path(token: str) -> bool:
    return "/" in token or len(token.rpartition(".")[2]) < min(4, len(token))
