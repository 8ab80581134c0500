"""Parsing YAML so that every scalar stays text and every error has a line number."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from shunter.errors import CatalogError

# The keys and list indexes that lead to a value, such as ("examples", 2).
KeyPath = tuple[str | int, ...]

# YAML would quietly cut `where is order #123` down to `where is order`.
_NUMBER_AS_COMMENT = re.compile(r" #\d")
# It would also join an item that is indented too far to the one above. A long line may have been wrapped on purpose.
_ITEM_AS_CONTINUATION = re.compile(r"^.{0,59}\n\s+- ", re.MULTILINE)
_FIXES = {
    "found unknown escape character": "; put a text with a backslash in single quotes",
    "found character that cannot start any token": "; indent with spaces, and quote a text that starts with @, ` or %",
    "mapping values are not allowed in this context": "; check the indentation, and quote a text that holds ': '",
    "but found another document": "; remove the '---', and give each scene a file of its own",
}


@dataclass(frozen=True)
class Document:
    """A parsed YAML file that knows the line of each value."""

    path: Path
    text: str
    root: yaml.Node | None

    @classmethod
    def parse(cls, path: Path, text: str) -> "Document":
        try:
            return cls(path, text, yaml.compose(text, yaml.CBaseLoader))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            begun = f"{error.context} from line {error.context_mark.line + 1}, " if error.context_mark else ""
            fix = _FIXES.get(error.problem or "", "")
            raise CatalogError(f"{path}:{line}: not valid YAML: {begun}{error.problem}{fix}") from None
        except yaml.YAMLError as error:
            raise CatalogError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None

    def mapping(self) -> dict[str, Any]:
        """Return the content of a file that must consist of keys and values."""
        if self.root is not None and not isinstance(self.root, yaml.MappingNode):
            raise self.error((), "expected lines of the form 'key: value'")
        return self.content() or {}

    def content(self) -> Any:
        """Return the content as dicts, lists and strings. A key with no value is left out."""
        try:
            return None if self.root is None else self._value(self.root, {})
        except RecursionError:
            raise self.error((), "an alias refers to itself, or the nesting is too deep") from None

    def where(self, key_path: KeyPath) -> str:
        """Return `file:line` for `key_path`, or for as much of it as the file has."""
        node, line = self.root, 0
        for step in key_path:
            if found := child(node, step):
                line, node = found[0].start_mark.line, found[1]
        return f"{self.path}:{line + 1}"

    def error(self, key_path: KeyPath, message: str) -> CatalogError:
        return CatalogError(f"{self.where(key_path)}: {message}")

    def _value(self, node: yaml.Node, seen: dict[int, Any]) -> Any:
        if isinstance(node, yaml.ScalarNode):
            if not node.style:
                self._check_unquoted(node.start_mark, node.end_mark)
            return node.value
        # Aliases share one value, so that aliases of aliases cannot multiply.
        if id(node) not in seen:
            is_mapping = isinstance(node, yaml.MappingNode)
            seen[id(node)] = self._mapping(node, seen) if is_mapping else [self._value(n, seen) for n in node.value]
        return seen[id(node)]

    def _check_unquoted(self, start: Any, end: Any) -> None:
        """Raise if YAML would silently cut an unquoted text short, or join it to the next item."""
        if _NUMBER_AS_COMMENT.match(self.text, end.index):
            raise CatalogError(f"{self.path}:{end.line + 1}: ' #' starts a comment; put the text in quotes")
        if joined := _ITEM_AS_CONTINUATION.search(self.text, start.index - start.column, end.index):
            line = self.text.count("\n", 0, joined.end()) + 1
            raise CatalogError(f"{self.path}:{line}: this item would join the one above; indent the two alike")

    def _mapping(self, node: yaml.Node, seen: dict[int, Any]) -> dict[str, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise CatalogError(f"{self.path}:{line}: a key must be plain text; put the value in quotes")
            if key.value in lines:
                raise CatalogError(f"{self.path}:{line}: duplicate key {key.value!r}, first on line {lines[key.value]}")
            lines[key.value] = line
        return {key.value: self._value(value, seen) for key, value in node.value if not is_null(value)}


def is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "~", "null")


def child(node: yaml.Node | None, step: str | int) -> tuple[Any, Any] | None:
    """Return the key and value nodes of an entry, if it exists. For a list item, both are the item's node."""
    if isinstance(node, yaml.MappingNode):
        return next((entry for entry in node.value if entry[0].value == step), None)
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
        return node.value[step], node.value[step]
    return None
