"""Read the names under which a project's packages are imported from its manifests."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

# A string, a comment, or a comma before a closing bracket. tsconfig.json allows the last two.
_JSONC = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_TRAILING_COMMA = re.compile(r",(?=\s*[]}])")
_BUILD_FOLDER = re.compile(r"^(?:\./)?(?:dist|build|lib|out)(?:/(?:esm|cjs|es|types|src))?/")
_GO_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)


class Alias(NamedTuple):
    """In the languages of `family`, importing `name` means `target`, a path relative to the manifest's folder.

    Names use `/` between their parts. A `*` in the name matches anything, which then replaces the `*` in the target.
    """

    family: str
    name: str
    target: str


def read_aliases(path: str, source: bytes) -> tuple[Alias, ...]:
    """Return the aliases that a manifest declares, likeliest first. Any other file, or a malformed one, has none."""
    name = re.sub(r"^[jt]sconfig(?:\..+)?\.json$", "tsconfig.json", posixpath.basename(path))
    aliases: list[Alias] = []
    if name in _READERS:
        family, reader = _READERS[name]
        with suppress(ValueError, TypeError, AttributeError, KeyError, RecursionError):
            for imported, target in reader(source.decode("utf-8-sig")):
                if isinstance(imported, str) and isinstance(target, str):
                    aliases.append(Alias(family, imported, target))
    return tuple(dict.fromkeys(aliases))


Pairs = Iterator[tuple[str, str]]


def _package_json(text: str) -> Pairs:
    package = json.loads(text)
    if name := package.get("name"):
        yield from _exports(name, package.get("exports", {}))
        yield from _sources(name, [package.get(key) for key in ("source", "main", "module", "types")])
        yield from _npm_package(name, ".")
    for imported, targets in package.get("imports", {}).items():
        yield from _sources(imported, targets)
    for dependency, version in (package.get("dependencies", {}) | package.get("devDependencies", {})).items():
        if local := re.fullmatch(r"(?:file|link|portal|workspace):(\..*)", version):
            yield from _npm_package(dependency, local[1])


def _deno_json(text: str) -> Pairs:
    package = _load_jsonc(text)
    if name := package.get("name"):
        yield from _exports(name, package.get("exports", {}))
    for imported, target in package.get("imports", {}).items():
        if target.startswith("."):
            yield (f"{imported}*", f"{target}*") if imported.endswith("/") else (imported, target)


def _load_jsonc(text: str) -> Any:
    return json.loads(_TRAILING_COMMA.sub("", _JSONC.sub(lambda match: match[1] or "", text)))


def _exports(name: str, exports: Any) -> Pairs:
    has_subpaths = isinstance(exports, dict) and all(key.startswith(".") for key in exports)
    for subpath, targets in (exports if has_subpaths else {".": exports}).items():
        yield from _sources(name + subpath[1:], targets)


def _sources(name: str, targets: Any) -> Pairs:
    """Yield each path in a nest of export conditions. A path into the build's output is first looked for in src/."""
    if isinstance(targets, str):
        yield name, _BUILD_FOLDER.sub("src/", targets)
        yield name, targets
    elif targets:
        for target in targets.values() if isinstance(targets, dict) else targets:
            yield from _sources(name, target)


def _npm_package(name: str, folder: str) -> Pairs:
    for root in (f"{folder}/src", folder):
        yield name, root
        yield f"{name}/*", f"{root}/*"
    yield f"{name}/dist/*", f"{folder}/src/*"


def _tsconfig(text: str) -> Pairs:
    options = _load_jsonc(text)["compilerOptions"]
    base = options.get("baseUrl", ".")
    for name, targets in options.get("paths", {}).items():
        yield from ((name, f"{base}/{target}") for target in targets)
    if "baseUrl" in options:
        yield "*", f"{base}/*"


def _go_mod(text: str) -> Pairs:
    for module in _GO_MODULE.findall(text):
        yield module, "."
        yield f"{module}/*", "*"


def _cargo_toml(text: str) -> Pairs:
    cargo = tomllib.loads(text)
    library = cargo.get("lib", {})
    crates = {library.get("name") or cargo.get("package", {}).get("name"): library.get("path", "src/lib.rs")}
    dependencies = cargo.get("workspace", {}).get("dependencies", {})
    for table in ("build-dependencies", "dev-dependencies", "dependencies"):
        dependencies |= cargo.get(table, {})
    for name, source in dependencies.items():
        if isinstance(source, dict) and "path" in source:
            crates[name] = f"{source['path']}/src/lib.rs"
    for name, root in crates.items():
        if name:
            yield name.replace("-", "_"), root
            yield f"{name.replace('-', '_')}/*", f"{posixpath.dirname(root) or '.'}/*"


def _python_project(text: str) -> Pairs:
    yield "*", "src/*"
    yield "*", "*"


def _pyproject_toml(text: str) -> Pairs:
    yield from _python_project(text)
    for name, folder in tomllib.loads(text)["tool"]["setuptools"]["package-dir"].items():
        yield name.replace(".", "/"), folder
        yield posixpath.join(name.replace(".", "/"), "*"), f"{folder}/*"


_READERS: dict[str, tuple[str, Callable[[str], Pairs]]] = {
    "package.json": ("javascript", _package_json),
    "tsconfig.json": ("javascript", _tsconfig),
    "deno.json": ("javascript", _deno_json),
    "deno.jsonc": ("javascript", _deno_json),
    "go.mod": ("go", _go_mod),
    "Cargo.toml": ("rust", _cargo_toml),
    "pyproject.toml": ("python", _pyproject_toml),
    "setup.py": ("python", _python_project),
    "setup.cfg": ("python", _python_project),
}
