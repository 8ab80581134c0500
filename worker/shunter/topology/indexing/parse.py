"""The outline of one file, read with tree-sitter: what it defines, imports and refers to."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from shunter.topology.indexing.manifests import Alias, read_aliases
from shunter.topology.search_keys import WORD

# Enough of a definition for its signature and the first sentence of its documentation.
SUMMARY_BYTES = 160


class Grammar(NamedTuple):
    """A tree-sitter grammar. Files of one `family` can import each other, and `queries` name files in queries/."""

    family: str
    module: str
    function: str
    queries: tuple[str, ...]


def _grammar(name: str) -> Grammar:
    return Grammar(name, f"tree_sitter_{name}", "language", (name,))


_TYPESCRIPT = Grammar("javascript", "tree_sitter_typescript", "language_typescript", ("javascript", "typescript"))
_GRAMMARS = {
    **dict.fromkeys(("py", "pyi"), _grammar("python")),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), _grammar("javascript")),
    **dict.fromkeys(("ts", "mts", "cts"), _TYPESCRIPT),
    "tsx": _TYPESCRIPT._replace(function="language_tsx"),
    "go": _grammar("go"),
    "java": _grammar("java"),
    "rs": _grammar("rust"),
}


class Symbol(NamedTuple):
    """A definition. `parent` is the index in the same outline of the symbol that contains it, or -1."""

    name: str
    parent: int
    summary: str


@dataclass(frozen=True, slots=True)
class Outline:
    """What one file defines, imports and refers to.

    An import is a module as written, and a member of it or "". `prose_words` occur only in comments, docstrings and
    messages, so the file does not use what they name.
    """

    lines: int
    symbols: tuple[Symbol, ...] = ()
    imports: tuple[tuple[str, str], ...] = ()
    references: tuple[str, ...] = ()
    aliases: tuple[Alias, ...] = ()
    prose_words: tuple[str, ...] = ()


def grammar_of(path: str) -> Grammar | None:
    _, dot, extension = path.rpartition(".")
    return _GRAMMARS.get(extension) if dot else None


def outline(path: str, source: bytes) -> Outline:
    """Parse a file and return its outline. A syntax error loses only the definitions that it covers."""
    lines, aliases = source.count(b"\n") + 1, read_aliases(path, source)
    if (grammar := grammar_of(path)) is None:
        return Outline(lines, aliases=aliases)
    language, query = _load(grammar)
    tree = Parser(language).parse(source)
    matches = [
        {role: nodes[0] for role, nodes in found.items()} for _, found in QueryCursor(query).matches(tree.root_node)
    ]

    def text(node: Node | None) -> str:
        return source[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    definitions = [(found["definition"], text(found["name"])) for found in matches if "definition" in found]
    imports = {(text(found["import"]), text(found.get("member"))) for found in matches if "import" in found}
    references = {text(found["reference"]) for found in matches if "reference" in found}
    prose_words = _words_only_in([found["prose"] for found in matches if "prose" in found], source)
    symbols = _nest(definitions, source)
    return Outline(lines, symbols, tuple(sorted(imports)), tuple(sorted(references)), aliases, prose_words)


def _words_only_in(nodes: list[Node], source: bytes) -> tuple[str, ...]:
    rest = bytearray(source)
    for node in nodes:
        rest[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
    words = set(WORD.findall(source.decode(errors="replace")))
    return tuple(sorted(words.difference(WORD.findall(rest.decode(errors="replace")))))


def _nest(definitions: list[tuple[Node, str]], source: bytes) -> tuple[Symbol, ...]:
    symbols: list[Symbol] = []
    enclosing: list[tuple[int, int]] = []
    for node, name in sorted(definitions, key=lambda definition: definition[0].start_byte):
        while enclosing and enclosing[-1][1] <= node.start_byte:
            enclosing.pop()
        opening = source[node.start_byte : min(node.end_byte, node.start_byte + SUMMARY_BYTES)]
        summary = " ".join(opening.decode(errors="ignore").split())
        symbols.append(Symbol(name, enclosing[-1][0] if enclosing else -1, summary))
        enclosing.append((len(symbols) - 1, node.end_byte))
    return tuple(symbols)


@cache
def _load(grammar: Grammar) -> tuple[Language, Query]:
    language = Language(getattr(import_module(grammar.module), grammar.function)())
    folder = resources.files(__package__) / "queries"
    return language, Query(language, "\n".join((folder / f"{name}.scm").read_text() for name in grammar.queries))
