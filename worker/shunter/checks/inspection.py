"""Running every check on a catalogue."""

from dataclasses import dataclass

from shunter.catalog.model import Catalog
from shunter.checks.examples import (
    MIN_EXAMPLES,
    conflicting_labels,
    missing_repos,
    overbroad_rules,
    scenes_with_few_examples,
)
from shunter.checks.language import non_english_scenes, unreadable_examples
from shunter.checks.neighbours import NeighbourGraph
from shunter.compile.saved_calibration import lapse_warning
from shunter.encoders.language import USE_MULTILINGUAL
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.readable import readable_catalog
from shunter.encoders.vector_store import example_vectors
from shunter.settings import Settings


@dataclass(frozen=True, slots=True)
class Finding:
    """One kind of problem, its cases with the worst first, and advice. A case may have several lines."""

    problem: str
    cases: list[str]
    advice: str = ""


def inspect_catalog(catalog: Catalog, settings: Settings) -> list[Finding]:
    """Return a finding for each kind of problem that the catalogue has."""
    encoder = prepare_encoder(catalog, settings)
    neighbours = NeighbourGraph(readable_catalog(catalog, encoder), example_vectors(catalog, encoder, settings))
    lapse = lapse_warning(catalog, settings)
    findings = [
        Finding("a calibration that is no longer valid", [lapse] if lapse else []),
        Finding(
            "repositories that are not on this machine", missing_repos(catalog), "Correct `repos` in catalog.yaml."
        ),
        Finding(
            "the encoder reads only English, and these scenes have examples in another language",
            non_english_scenes(catalog, encoder),
            f"For a multilingual one, {USE_MULTILINGUAL}.",
        ),
        Finding(
            "examples that the encoder cannot read",
            unreadable_examples(catalog, encoder),
            "Each matches only itself. List other emoji as examples too; for a language, use a multilingual encoder.",
        ),
        Finding(
            "patterns and keywords that match examples outside their scene",
            overbroad_rules(catalog),
            "An exact match is final: narrow or remove these rules.",
        ),
        Finding("texts with two labels", conflicting_labels(catalog), "Keep each in one file only."),
        Finding(
            f"scenes with fewer than {MIN_EXAMPLES} examples",
            scenes_with_few_examples(catalog),
            "Add ten or more a scene, worded in different ways, or let an LLM write them with `import --generate`.",
        ),
        Finding(
            "scenes that overlap",
            neighbours.overlaps(),
            "Merge each pair, or add examples that show what sets the two apart.",
        ),
        Finding(
            "examples that look mislabelled",
            neighbours.mislabelled(),
            "Move those that are wrong. For those that are right, add a few more like them.",
        ),
    ]
    return [finding for finding in findings if finding.cases]
