"""A beam search down the tree, in which an LLM chooses the branches (after PageIndex)."""

from contextlib import suppress
from importlib import resources

import numpy as np
import orjson

from shunter.errors import LlmFailure
from shunter.llm.chat import AskLlm, strict_object
from shunter.topology.code_index import CodeIndex
from shunter.topology.inverted_index import Scores
from shunter.topology.tree import Tree

# These bound a request's cost at three calls of about 2,000 tokens.
MAX_CALLS, MAX_ENTRIES, BEAM, NAMES_SHOWN = 3, 40, 5, 8

_PROMPT = (resources.files(__package__) / "llm_search.txt").read_text()
_SCHEMA = strict_object(choices={"type": "array", "items": {"type": "integer"}})


def search_with_llm(ask_llm: AskLlm, text: str, index: CodeIndex, tree: Tree, lexical: Scores) -> Scores:
    """Return scores for the files that the LLM chose. If a call fails, the choices made until then are used."""
    node_scores = tree.node_scores(lexical)
    beam = [tree.root]
    with suppress(LlmFailure):
        for _ in range(MAX_CALLS):
            if all(node < tree.files for node in beam):
                break
            entries = sorted(_open(tree, beam), key=lambda node: -node_scores[node])[:MAX_ENTRIES]
            beam = _ask(ask_llm, text, {node: _describe(index, tree, node) for node in entries})
    scores = np.zeros(tree.files)
    files = [node for node in beam if node < tree.files]
    scores[files] = np.arange(len(files), 0, -1)
    return scores


def _open(tree: Tree, nodes: list[int]) -> list[int]:
    """Replace directories with their contents, repeatedly while they fit in one prompt, to save calls."""

    def opened(nodes: list[int]) -> list[int]:
        return [child for node in nodes for child in tree.children.get(node, [node])]

    nodes = opened(nodes)
    while (deeper := opened(nodes)) != nodes and len(deeper) <= MAX_ENTRIES:
        nodes = deeper
    return nodes


def _describe(index: CodeIndex, tree: Tree, node: int) -> str:
    if node >= tree.files:
        names = [tree.labels[child].removeprefix(tree.labels[node]) for child in tree.children[node][:NAMES_SHOWN]]
    else:
        symbols = range(index.symbol_starts[node], index.symbol_starts[node + 1])
        names = [index.names[symbol] for symbol in symbols if index.symbol_parent[symbol] < 0][:NAMES_SHOWN]
    return f"{tree.labels[node]}: {', '.join(names)}"[:300]


def _ask(ask_llm: AskLlm, text: str, entries: dict[int, str]) -> list[int]:
    """Return the nodes that the LLM chose, ignoring any that it was not offered."""
    nodes = list(entries)
    message = {"request": text, "entries": {str(number): entries[node] for number, node in enumerate(nodes)}}
    choices = ask_llm(_PROMPT, orjson.dumps(message).decode(), _SCHEMA).get("choices")
    numbers = [n for n in choices if type(n) is int and 0 <= n < len(nodes)] if isinstance(choices, list) else []
    return [nodes[number] for number in dict.fromkeys(numbers)][:BEAM]
