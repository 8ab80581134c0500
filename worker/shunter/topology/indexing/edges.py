"""Find which files depend on which, by resolving imports and references to files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shunter.topology.indexing.parse import Outline, grammar_of

# A file with one of these stems stands for its directory.
_PACKAGE_FILES = ("__init__", "index", "mod", "lib", "main")
# In these languages a file sees its neighbours' names without importing them.
_PACKAGE_SCOPED = ("go", "java")
_SCRIPT_EXTENSION = re.compile(r"\.[cm]?[jt]sx?$")


def find_edges(root_name: str, paths: Sequence[str], outlines: Sequence[Outline]) -> list[list[int]]:
    """Return, for each file, the files that it depends on. `root_name` matters when the root is itself a package."""
    families: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for file, path in enumerate(paths):
        if grammar := grammar_of(path):
            families[grammar.family][file] = f"{root_name}/{path}"
    edges: list[list[int]] = [[] for _ in paths]
    for family, files in families.items():
        linker = _ImportResolver(family, files, outlines)
        for file, path in files.items():
            edges[file] = sorted(linker.targets(path, outlines[file]) - {file})
    return edges


class _ImportResolver:
    """Resolves imports among the files of one language. A module is a path without its extension, or a directory."""

    def __init__(self, family: str, files: dict[int, str], outlines: Sequence[Outline]) -> None:
        self._family = family
        self._files = {_module(path): file for file, path in files.items()}
        self._packages = {posixpath.dirname(path) for path in files.values() if path.endswith("/__init__.py")}
        self._modules = {*self._files, *map(posixpath.dirname, files.values())}
        self._by_ending = {ending: module for module in sorted(self._modules) for ending in self._endings(module)}
        self._definers: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        for file, path in files.items():
            for symbol in outlines[file].symbols:
                if symbol.parent < 0:
                    self._definers[posixpath.dirname(path), symbol.name].add(file)

    def targets(self, path: str, outline: Outline) -> set[int]:
        roots = [f"{root}/" if root else "" for root in _ancestors(path) if root not in self._packages]
        modules = {module for imported in outline.imports if (module := self._resolve(path, roots, *imported))}
        imported = set() if self._family == "go" else {self._files[name] for name in modules & self._files.keys()}
        visible = modules | ({posixpath.dirname(path)} if self._family in _PACKAGE_SCOPED else set())
        names = {*outline.references, *(member for _, member in outline.imports)}
        definers = (self._definers.get((folder, name), ()) for folder in visible for name in names)
        return imported.union(*(files for files in definers if len(files) == 1))

    def _resolve(self, path: str, roots: list[str], spelt: str, member: str) -> str | None:
        return next(filter(self._modules.__contains__, self._candidates(path, roots, spelt, member)), None)

    def _candidates(self, path: str, roots: list[str], spelt: str, member: str) -> Iterator[str]:
        """Yield the modules that an import may mean, likeliest first. `roots` are the source roots to try."""
        for target in _spellings(self._family, path, spelt, member):
            if target.startswith("/"):
                yield posixpath.normpath(target)[1:]
                continue
            yield from (root + target for root in roots)
            yield self._by_ending.get(target, "")

    def _endings(self, module: str) -> Iterator[str]:
        """Yield the names of a module as seen from other source roots. A bare file name is too often a library's."""
        for root in _ancestors(module):
            ending = module[len(root) :].lstrip("/")
            if ("/" in ending or module in self._packages) and root not in self._packages:
                yield ending


def _module(path: str) -> str:
    folder, name = posixpath.split(path)
    stem = name.rpartition(".")[0].removesuffix(".d")
    stands_for_folder = stem in _PACKAGE_FILES and (stem not in ("lib", "main") or name.endswith(".rs"))
    return folder if stands_for_folder else f"{folder}/{stem}"


def _ancestors(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _spellings(family: str, path: str, spelt: str, member: str) -> list[str]:
    """Return an import as paths: from the root's parent if they start with a slash, else from a source root."""
    folder = posixpath.dirname(path)
    if family == "javascript":
        target = _SCRIPT_EXTENSION.sub("", spelt).removesuffix("/index")
        if target.startswith("."):
            return [f"/{folder}/{target}"]
        return [target.removeprefix("@/").removeprefix("~/")] if "/" in target else []
    if family == "go":
        parts = spelt.split("/")
        return ["/".join(parts[start:]) for start in range(1, len(parts))]
    parts = re.findall(r"\w+", f"{spelt} {member}")
    base = [f"/{folder}", *[".."] * (dots - 1)] if (dots := len(spelt) - len(spelt.lstrip("."))) else []
    if family == "rust":
        base, parts = _rust_base(path, parts)
    # The last one or two parts may name something inside the module.
    return ["/".join([*base, *parts[:end]]) for end in range(len(parts), max(len(parts) - 3, -1 if base else 0), -1)]


def _rust_base(path: str, parts: list[str]) -> tuple[list[str], list[str]]:
    here = f"/{_module(path)}"
    if parts[:1] == ["crate"]:
        crate, source, _ = path.rpartition("/src/")
        return [f"/{crate}/src" if source else f"/{posixpath.dirname(path)}"], parts[1:]
    return [here], [".." if part == "super" else part for part in parts if part != "self"]
