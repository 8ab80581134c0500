"""Changing one key of a YAML file in its text, so that comments and layout survive."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import yaml

from shunter.catalog.yaml_document import Document, child, is_null
from shunter.errors import CatalogError


def with_value(path: Path, text: str, key: str, value: str | float) -> str:
    """Return the YAML text with a top-level key set to `value`."""
    document = Document.parse(path, text)
    written = _scalar(value, _is_flow(document.root))
    if entry := child(document.root, key):
        edited = f"{text[: entry[0].start_mark.index]}{key}: {written}{text[_end(text, entry[1]) :]}"
    else:
        edited = _with_entry(text, document.root, f"{key}: {written}")
    return _verified(document, edited, key, value if isinstance(value, str) else written)


def with_items(path: Path, text: str, key: str, items: Sequence[str]) -> str:
    """Return the YAML text with `items` appended to the list under `key`, in that list's style."""
    document = Document.parse(path, text)
    entry = child(document.root, key)
    flow = _is_flow(document.root) or (entry is not None and _is_flow(entry[1]))
    written = [_scalar(item, flow) for item in items]
    if entry is None:
        edited = _with_entry(text, document.root, f"{key}:{_new_list(written, flow)}")
    elif is_null(entry[1]) or not entry[1].value:
        edited = f"{text[: entry[0].start_mark.index]}{key}:{_new_list(written, flow)}{text[_end(text, entry[1]) :]}"
    elif flow:
        at = entry[1].value[-1].end_mark.index
        edited = text[:at] + "".join(f",\n  {item}" for item in written) + text[at:]
    else:
        at = (text + "\n").index("\n", _end(text, entry[1]))
        first = entry[1].value[0].start_mark.index
        indent = " " * (text.rfind("-", 0, first) - text.rfind("\n", 0, first) - 1)
        edited = text[:at] + "".join(f"\n{indent}- {item}" for item in written) + text[at:]
    return _verified(document, edited, key, [*document.mapping().get(key, ()), *items])


def without_items(path: Path, text: str, key: str, items: Collection[str]) -> str:
    """Return the YAML text without these `items` in the list under `key`."""
    document = Document.parse(path, text)
    kept = [item for item in document.mapping()[key] if item not in items]
    entry = child(document.root, key)
    assert entry
    if _is_flow(entry[1]) or not kept:
        written = _new_list([_scalar(item, quoted=True) for item in kept], flow=True)
        edited = f"{text[: entry[0].start_mark.index]}{key}:{written}{text[_end(text, entry[1]) :]}"
    else:
        edited = text
        for node in reversed([node for node in entry[1].value if node.value in items]):
            start = text.rfind("\n", 0, text.rfind("-", 0, node.start_mark.index))
            edited = edited[:start] + edited[(text + "\n").index("\n", _end(text, node)) :]
    return _verified(document, edited, key, kept)


def with_only_items(path: Path, text: str, key: str, items: Sequence[str]) -> str:
    """Return the YAML text with `items` in place of the list under `key`."""
    if old := Document.parse(path, text).mapping().get(key):
        text = without_items(path, text, key, old)
    return with_items(path, text, key, items) if items else text


def _scalar(value: str | float, quoted: bool) -> str:
    """Return a value as one line of YAML, quoted if any YAML reader could take it for something other than text."""
    style = '"' if isinstance(value, str) and (quoted or len(value.splitlines()) > 1) else None
    return yaml.safe_dump([value], default_style=style, allow_unicode=True, width=sys.maxsize)[2:-1]


def _is_flow(node: yaml.Node | None) -> bool:
    return isinstance(node, yaml.CollectionNode) and bool(node.flow_style)


def _new_list(written: Sequence[str], flow: bool) -> str:
    return f" [{', '.join(written)}]" if flow else "".join(f"\n  - {item}" for item in written)


def _with_entry(text: str, root: yaml.Node | None, entry: str) -> str:
    if root is not None and _is_flow(root):
        at = root.start_mark.index + 1
        return f"{text[:at]}{entry}, {text[at:]}"
    return text + ("\n" if text and not text.endswith("\n") else "") + entry + "\n"


def _end(text: str, node: Any) -> int:
    """Return the index after the node's last character. PyYAML's end mark for a block includes later comments."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(text, node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return len(text[: node.end_mark.index].rstrip())


def _verified(before: Document, edited: str, key: str, value: object) -> str:
    """Return `edited` after checking that it parses to the old content with only `key` changed."""
    try:
        faithful = Document.parse(before.path, edited).mapping() == before.mapping() | {key: value}
    except CatalogError:
        faithful = False
    if not faithful:
        raise before.error((key,), f"cannot edit {key!r} in this layout; use plain YAML without aliases or indentation")
    return edited
