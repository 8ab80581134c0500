"""The `selector` section of catalog.yaml: how code is searched and a topology chosen."""

from typing import Literal

from pydantic import Field

from shunter.catalog.section import Section

SearchPath = Literal["names", "embeddings", "tree", "reformulations", "llm", "expansion", "centrality"]


class SelectorConfig(Section):
    """docs/topologies.md explains each key. `search` lists what is added to BM25, by default what measurably helps."""

    search: tuple[SearchPath, ...] = ("names", "centrality", "llm")
    relevance: float = Field(0.2, gt=0, le=1)
    min_known_words: float = Field(0.5, ge=0, le=1)
    fastpath_lines: int = Field(15, ge=1)
    subagent_files: int = Field(3, ge=1)
    confusion_cost: float = Field(1.0, ge=1, le=100)
