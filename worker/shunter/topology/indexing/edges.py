"""Find which files depend on which, by resolving imports and references to files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from shunter.topology.indexing.parse import Outline, grammar_of
from shunter.topology.paths import is_package_file

# In these languages a file sees its neighbours' names without importing them.
_PACKAGE_SCOPED = ("go", "java")
_SCRIPT_EXTENSION = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")
_JAVA_SOURCE_ROOT = re.compile(r".*/src/\w+/java/")


def find_edges(root_name: str, paths: Sequence[str], outlines: Sequence[Outline]) -> list[list[int]]:
    """Return, for each file, the files that it depends on. `root_name` matters when the root is itself a package."""
    families: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for file, path in enumerate(paths):
        if grammar := grammar_of(path):
            families[grammar.family][file] = f"{root_name}/{path}"
    manifests = {
        posixpath.normpath(f"{root_name}/{path}"): o for path, o in zip(paths, outlines, strict=True) if o.aliases
    }
    edges: list[list[int]] = [[] for _ in paths]
    for family, files in families.items():
        resolver = _ImportResolver(family, files, outlines, _Aliases(family, manifests))
        for file, path in files.items():
            edges[file] = sorted(resolver.targets(path, outlines[file]) - {file})
    return edges


class _Aliases:
    """The aliases that a repository's manifests declare for one family of languages."""

    def __init__(self, family: str, manifests: dict[str, Outline]) -> None:
        self._family = family
        self._targets: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for path, outline in manifests.items():
            for alias in outline.aliases:
                if alias.family == family:
                    self._targets[alias.name].append((posixpath.dirname(path), alias.target))
        self._patterns = sorted((name for name in self._targets if "*" in name), key=len, reverse=True)
        self._expand = cache(self._expansions)

    def modules(self, path: str, imported: str) -> list[str]:
        """Return the modules that an import in the file at `path` may mean. Those of an enclosing manifest lead."""
        found = [(path.startswith(f"{folder}/"), local, module) for folder, local, module in self._expand(imported)]
        found.sort(key=lambda entry: not entry[0])
        return [module for encloses, local, module in found if encloses or not local]

    def _expansions(self, imported: str) -> list[tuple[str, bool, str]]:
        """Return each matching alias's folder, whether it holds only inside that folder, and the module it gives."""
        matches = [(imported, "")]
        for pattern in self._patterns:
            before, _, after = pattern.partition("*")
            if imported.startswith(before) and imported.endswith(after):
                matches.append((pattern, imported[len(before) : len(imported) - len(after)]))
        return [
            (folder, name == "*" and self._family == "javascript", _target_module(folder, target.replace("*", rest)))
            for name, rest in matches
            for folder, target in sorted(self._targets.get(name, ()), key=lambda entry: -len(entry[0]))
        ]


class _ImportResolver:
    """Resolves imports among the files of one language. A module is a path without its extension, or a directory."""

    def __init__(self, family: str, files: dict[int, str], outlines: Sequence[Outline], aliases: _Aliases) -> None:
        self._family, self._aliases = family, aliases
        self._files = {_module(path): file for file, path in files.items()}
        self._packages = {posixpath.dirname(path) for path in files.values() if path.endswith("/__init__.py")}
        self._modules = {*self._files, *map(posixpath.dirname, files.values())}
        self._by_ending = {ending: module for module in sorted(self._modules) for ending in self._endings(module)}
        self._definers: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        for file, path in files.items():
            for symbol in outlines[file].symbols:
                if symbol.parent < 0:
                    self._definers[self._scope(posixpath.dirname(path)), symbol.name].add(file)

    def targets(self, path: str, outline: Outline) -> set[int]:
        roots = [f"{root}/" if root else "" for root in _ancestors(path) if root not in self._packages]
        modules = {module for imported in outline.imports if (module := self._resolve(path, roots, *imported))}
        imported = set() if self._family == "go" else {self._files[name] for name in modules & self._files.keys()}
        visible = modules | ({posixpath.dirname(path)} if self._family in _PACKAGE_SCOPED else set())
        names = {*outline.references, *(member for _, member in outline.imports)}
        definers = (self._definers.get((scope, name), ()) for scope in map(self._scope, visible) for name in names)
        return imported.union(*(files for files in definers if len(files) == 1))

    def _scope(self, folder: str) -> str:
        """Return the package of a directory. A Java package is the same in every module that has files in it."""
        return _JAVA_SOURCE_ROOT.sub("", folder) if self._family == "java" else folder

    def _resolve(self, path: str, roots: list[str], spelt: str, member: str) -> str | None:
        return next(filter(self._modules.__contains__, self._candidates(path, roots, spelt, member)), None)

    def _candidates(self, path: str, roots: list[str], spelt: str, member: str) -> Iterator[str]:
        """Yield the modules that an import may mean, likeliest first. `roots` are the source roots to try."""
        for target in _spellings(self._family, path, spelt, member):
            if target.startswith("/"):
                yield posixpath.normpath(target)[1:]
                continue
            if self._family == "python":
                # A script's own directory comes before any installed package.
                yield roots[0] + target
            yield from self._aliases.modules(path, target)
            for guess in _guesses(self._family, target):
                yield from (root + guess for root in roots)
                yield self._by_ending.get(guess, "")

    def _endings(self, module: str) -> Iterator[str]:
        """Yield the names of a module as seen from other source roots. A bare file name is too often a library's."""
        for root in _ancestors(module):
            ending = module[len(root) :].lstrip("/")
            if ("/" in ending or module in self._packages) and root not in self._packages:
                yield ending


def _module(path: str) -> str:
    folder, name = posixpath.split(path)
    return folder if is_package_file(name) else f"{folder}/{name.rpartition('.')[0].removesuffix('.d')}"


def _target_module(folder: str, target: str) -> str:
    path = posixpath.normpath(f"{folder}/{target}")
    return _module(path) if grammar_of(path) else path.removesuffix("/index")


def _guesses(family: str, target: str) -> list[str]:
    """Return what an import may be from some source root, when no manifest explains it."""
    if family == "javascript":
        return [target.removeprefix("@/").removeprefix("~/")] if "/" in target else []
    if family == "go":
        parts = target.split("/")
        return ["/".join(parts[start:]) for start in range(1, len(parts))]
    return [] if family == "rust" else [target]


def _ancestors(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _spellings(family: str, path: str, spelt: str, member: str) -> list[str]:
    """Return an import as paths: from the root's parent if they start with a slash, else from a source root."""
    folder = posixpath.dirname(path)
    if family == "javascript":
        target = _SCRIPT_EXTENSION.sub("", spelt).removesuffix("/index")
        return [f"/{folder}/{target}"] if target.startswith(".") else [*dict.fromkeys([spelt, target])]
    if family == "go":
        return [spelt]
    parts = re.findall(r"\w+", f"{spelt} {member}")
    base = [f"/{folder}", *[".."] * (dots - 1)] if (dots := len(spelt) - len(spelt.lstrip("."))) else []
    if family != "rust":
        return _prefixes(base, parts)
    # A Rust path starts in this crate or at the name of another.
    inside, crate = _prefixes(*_rust_base(path, parts)), _prefixes([], parts)
    if parts[:1] in (["crate"], ["self"], ["super"]):
        return inside
    return [target for target in inside if target != f"/{_module(path)}"] + crate


def _prefixes(base: list[str], parts: list[str]) -> list[str]:
    """Return the path, then the path less its last part or two, which may name something inside a module."""
    return ["/".join([*base, *parts[:end]]) for end in range(len(parts), max(len(parts) - 3, -1 if base else 0), -1)]


def _rust_base(path: str, parts: list[str]) -> tuple[list[str], list[str]]:
    here = f"/{_module(path)}"
    if parts[:1] == ["crate"]:
        crate, source, _ = path.rpartition("/src/")
        return [f"/{crate}/src" if source else f"/{posixpath.dirname(path)}"], parts[1:]
    return [here], [".." if part == "super" else part for part in parts if part != "self"]
