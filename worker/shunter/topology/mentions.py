"""Resolving the paths, identifiers and quoted messages in a request to the files that they mean."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from shunter.topology.index import CodeIndex
from shunter.topology.terms import phrase_keys, spelling_key
from shunter.topology.wording import NAME_CUE, STOP_WORDS

MAX_MENTIONS = 24

_TOKEN = re.compile(r"\w+(?:(?:[./\\#-]|::)\w+)*/?")
_SEPARATOR = re.compile(r"[./\\#]|::")
_CODE_SHAPED = re.compile(r"[_./\\#:]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
# `quoted`, called(), and the scope of "fix(scope): ..." or "scope: ...".
_MARKED = re.compile(r"[`'\"]([\w.]+)[`'\"(]|\b(\w+)\(\)|^\w+\((\w+)\)!?:|^(?!docs?:|fix:|tests?:)(\w+):")
_QUOTE = re.compile(r""""([^"\n]+)"|“([^”\n]+)”|`([^`\n]+)`|(?<!\w)'([^'\n]+)'(?!\w)""")


@dataclass(frozen=True, slots=True)
class Mention:
    """`files` are where the thing is, or for a `use`, a name that the repository does not define, where it occurs.

    A mention is `sure` when it is written as code; otherwise it is a plain word that happens to be a name.
    """

    text: str
    kind: Literal["file", "folder", "symbol", "use", "quote"]
    files: tuple[int, ...]
    sure: bool
    symbols: tuple[int, ...] = ()


class Resolver:
    def __init__(self, index: CodeIndex) -> None:
        self._index = index
        self._files: defaultdict[str, list[int]] = defaultdict(list)
        self._folders: defaultdict[str, list[int]] = defaultdict(list)
        for file, path in enumerate(index.paths):
            for ending in {*_endings(path), *_endings(path.rpartition(".")[0])}:
                self._files[ending].append(file)
            for ending in _endings(index.folders[file]):
                self._folders[ending].append(file)

    def resolve(self, text: str) -> tuple[Mention, ...]:
        marked = {name for groups in _MARKED.findall(text) for name in groups}
        cued = marked.union(*NAME_CUE.findall(text))
        tokens = [token for token in dict.fromkeys(_TOKEN.findall(text)) if token in marked or _may_be_name(token)]
        sure = {token for token in tokens if token in cued or _CODE_SHAPED.search(token)}
        likeliest = sorted(tokens, key=lambda token: token not in sure)[:MAX_MENTIONS]
        found = [self._quote("".join(groups)) for groups in _QUOTE.findall(text)[:MAX_MENTIONS]]
        found += [self._token(token, token in sure) for token in likeliest]
        return tuple(mention for mention in found if mention)

    def _token(self, token: str, sure: bool) -> Mention | None:
        parts = [part for part in _SEPARATOR.split(token) if part]
        if files := self._file(token, parts):
            return Mention(token, "file", tuple(files), sure, self._symbols(parts, files))
        if sure and len(parts) > 1 and (files := self._folders.get("/".join(parts).lower())):
            return Mention(token, "folder", tuple(files), sure)
        if symbols := self._symbols(parts, None):
            owners = dict.fromkeys(self._index.symbol_file[list(symbols)].tolist())
            return Mention(token, "symbol", tuple(owners), sure, symbols)
        if files := self._folders.get("/".join(parts).lower()):
            return Mention(token, "folder", tuple(files), sure)
        users = self._index.files_with(spelling_key(parts[-1])) if sure and "/" not in token else []
        return Mention(token, "use", tuple(users), sure) if users else None

    def _file(self, token: str, parts: list[str]) -> list[int] | None:
        """By path, from any root (as in a traceback), or as a module, perhaps followed by a name inside it."""
        spellings = _endings(token.replace("\\", "/")) if "." in token else []
        modules = ["/".join(parts[:end]).lower() for end in range(len(parts), min(len(parts) - 1, 1), -1)]
        return next((self._files[name] for name in (*spellings, *modules) if name in self._files), None)

    def _symbols(self, parts: list[str], within: list[int] | None) -> tuple[int, ...]:
        """`Signature.clone` is the clone inside Signature; failing that, Signature itself, or any clone."""
        index = self._index
        last = index.symbols_named.get(parts[-1], [])
        owners = index.symbols_named.get(parts[-2], []) if len(parts) > 1 and parts[-2][0].isupper() else []
        symbols = [symbol for symbol in last if index.symbol_parent[symbol] in owners] if owners else last
        return tuple(symbol for symbol in symbols or owners if within is None or index.symbol_file[symbol] in within)

    def _quote(self, quote: str) -> Mention | None:
        """The files whose strings hold most of the quote's word pairs. Values in a message break the others."""
        pairs = phrase_keys(quote)[:MAX_MENTIONS]
        votes = Counter(file for pair in pairs for file in self._index.files_with(pair)) if " " in quote else None
        if not votes or (most := max(votes.values())) < max(2, len(pairs) / 2):
            return None
        return Mention(quote, "quote", tuple(sorted(file for file in votes if votes[file] == most)), True)


def _may_be_name(token: str) -> bool:
    return token.lower() not in STOP_WORDS and not token.replace(".", "").isdigit()


def _endings(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`, in lower case."""
    parts = path.lower().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
