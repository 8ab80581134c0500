"""Every check of quality, run together."""

from dataclasses import dataclass

from shunter.catalog.model import Catalog
from shunter.checks.examples import MIN_EXAMPLES, greedy_rules, missing_repos, thin_scenes, twice_labelled
from shunter.checks.language import unread_scenes
from shunter.checks.neighbours import Neighbourhood
from shunter.compile.saved_gate import lapse_warning
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.vector_store import example_vectors
from shunter.settings import Settings

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True, slots=True)
class Finding:
    """One kind of flaw, its cases with the worst first, and what to do. A case may have several lines."""

    problem: str
    cases: list[str]
    advice: str = ""


def inspect_catalog(catalog: Catalog, settings: Settings) -> list[Finding]:
    encoder = prepare_encoder(catalog, settings)
    neighbourhood = Neighbourhood(catalog, example_vectors(catalog, encoder, settings))
    lapse = lapse_warning(catalog, encoder.id)
    findings = [
        Finding("a calibration that no longer stands", [lapse] if lapse else []),
        Finding("repositories that are not on this machine", missing_repos(catalog), "Mend `repos` in catalog.yaml."),
        Finding(
            "the encoder reads only English, and these scenes have examples in another language",
            unread_scenes(catalog, encoder),
            f"Use a multilingual one in catalog.yaml: `encoder: {MULTILINGUAL_ENCODER}`.",
        ),
        Finding(
            "patterns and keywords that match examples outside their scene",
            greedy_rules(catalog),
            "An exact match is final: narrow or remove these rules.",
        ),
        Finding("texts with two labels", twice_labelled(catalog), "Keep each in one file only."),
        Finding(
            f"scenes with fewer than {MIN_EXAMPLES} examples",
            thin_scenes(catalog),
            "Add examples: ten or more a scene, worded in different ways.",
        ),
        Finding(
            "scenes that overlap",
            neighbourhood.overlaps(),
            "Merge each pair, or add examples that show what sets the two apart.",
        ),
        Finding(
            "examples that look mislabelled",
            neighbourhood.strays(),
            "Move those that are wrong. For those that are right, add a few more like them.",
        ),
    ]
    return [finding for finding in findings if finding.cases]
