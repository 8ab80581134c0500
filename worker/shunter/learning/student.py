"""`shunter tune --student`: trains a student on unlabelled requests, and keeps it if it decides as the encoder does."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from shunter.catalog.files import locked, write_together
from shunter.catalog.model import Catalog, FixedGate, Row
from shunter.compile.build import fit_trial
from shunter.compile.student_parts import with_student
from shunter.encoders.exported_encoder import SPEC, EncoderSpec
from shunter.encoders.onnx_encoder import GRAPH
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.protocol import Encoder
from shunter.encoders.student import (
    FORMAT,
    STUDENT_FILE,
    Student,
    StudentRecord,
    pack_student,
    saved_student,
)
from shunter.errors import CatalogError
from shunter.layers.findings import FuzzyMatch
from shunter.layers.fuzzy.long_text import LongTextFeatures
from shunter.layers.fuzzy.matcher import FULL, FuzzyMatcher
from shunter.layers.gate import CLOSE_CALL
from shunter.messages import from_json
from shunter.settings import Settings
from shunter.text import counted
from shunter.training.catalog_rows import has_long_texts, matched_text
from shunter.training.fit import FittedFuzzy

log = logging.getLogger(__name__)

# With fewer texts, a student knows too few words to answer much.
FEWEST_TEXTS = 500
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 1500
# How far above the cut-off a student may have to be, in log-odds. The least that keeps the budget is chosen.
_DOUBTS = (CLOSE_CALL, 0.75, 1.0, 1.5, 2.0)
# The most held-out requests that may be decided otherwise. About as many are gained as are lost.
_MOST_CHANGED = 0.035
# The share of the error budget that a student may use up.
_BUDGET_SHARE = 0.25
# A student that answers less than this share saves little more time than it takes.
_LEAST_ANSWERED = 0.4
# It is unsure of about a quarter of the texts that it is familiar with, so below this share it answers too few.
_LEAST_FAMILIAR = 0.55
# Texts are padded to a multiple of this many tokens, so most requests share a batch.
_PAD_TO = 16


@dataclass(frozen=True)
class StudentResult:
    """How a student did on held-out texts.

    Attributes:
        held_out: The number of texts.
        answered: The share that it answered, of those that would have needed the encoder.
        changed: The share of all the texts that were decided otherwise.
        budget_used: The error that it adds, as the encoder's confidences estimate it, as a share of `max_error`.
    """

    held_out: int
    answered: float
    changed: float
    budget_used: float

    @property
    def decides_alike(self) -> bool:
        return self.changed <= _MOST_CHANGED and self.budget_used <= _BUDGET_SHARE

    @property
    def kept(self) -> bool:
        return self.decides_alike and self.answered >= _LEAST_ANSWERED


def needs_student(catalog: Catalog, requests: Sequence[Row], settings: Settings) -> bool:
    """Return whether the catalogue has no student, or one that is familiar with too few of these requests."""
    encoder = prepare_encoder(catalog, settings)
    saved = saved_student(catalog.folder, encoder.id)
    if saved is None:
        return True
    texts = _distinct_texts(requests, encoder, has_long_texts(catalog))
    return sum(map(Student(saved).is_familiar, encoder.tokenize(texts))) < _LEAST_FAMILIAR * len(texts)


def train_student(catalog: Catalog, requests: Sequence[Row], source: str, settings: Settings) -> StudentResult:
    """Train a student on the requests and the catalogue's examples, and save it if the result is `kept`.

    Args:
        catalog: The catalogue, in whose folder the student is saved.
        requests: Requests like those that it will get. Their labels are not read.
        source: Where they come from, such as "the workers' sample", for `forget` to report.
        settings: The settings.

    Raises:
        CatalogError: There are too few texts, or the catalogue's gate or encoder allows no student.
    """
    encoder = prepare_encoder(catalog, settings)
    if isinstance(catalog.config.gate, FixedGate):
        raise CatalogError("a student answers by its confidence, which a fixed gate lacks; set `gate: calibrated`")
    table = encoder.token_table() if GRAPH in encoder.parts else None
    if table is None:
        raise CatalogError("only an encoder that is served by ONNX Runtime on a CPU can have a student")
    long_texts = has_long_texts(catalog)
    traffic = _distinct_texts(catalog.masked(requests), encoder, long_texts)
    examples = _distinct_texts(catalog.rows(), encoder, long_texts)
    texts = list(dict.fromkeys(traffic + examples))
    if len(texts) < FEWEST_TEXTS:
        raise CatalogError(
            f"a student needs {FEWEST_TEXTS} different requests and examples, and there are {len(texts):,}; "
            "name a file of requests, or let the workers sample more"
        )
    # Requests come first, so examples are held out only for want of them.
    held_out = texts[: min(int(_HELD_OUT_SHARE * len(texts)), _MOST_HELD_OUT)]
    # A head that was fitted on a text would place it rightly from any vector.
    unseen = set(held_out)
    hidden = [row.full_text for row in catalog.rows() if matched_text(row.full_text, encoder, long_texts) in unseen]
    fitted = fit_trial(catalog.without(hidden), encoder, settings)
    if FULL not in fitted.parts:
        raise CatalogError("no scene has examples or a description, so a student would have nothing to decide")

    learned = texts[len(held_out) :]
    if long_texts:
        learned = [LongTextFeatures.encoder_text(text) for text in learned]
    log.info(f"Training a student on {counted(len(learned), 'text')}. This takes minutes.")
    from shunter.training.distillation import distil

    graph, vocabulary = distil(encoder, table, learned)
    spec = replace(from_json(EncoderSpec, encoder.parts[SPEC]), id=encoder.id, pad_to=_PAD_TO)
    trained_on = f"{counted(len(traffic), 'request')} from {source}, and {counted(len(examples), 'example')}"
    trained_at = datetime.now(UTC).isoformat(timespec="seconds")

    expected = FuzzyMatcher(fitted.parts, encoder).match(held_out)
    # Examples are tidy and in scope, so they show about half of the error that a student adds on traffic.
    example_share = len(unseen.intersection(examples)) / len(held_out)
    budget = catalog.config.max_error / (1 + example_share)
    for doubt in _DOUBTS:
        student = pack_student(StudentRecord(FORMAT, spec, vocabulary, doubt, trained_on, trained_at), graph)
        result = _compare(student, fitted, encoder, held_out, expected, budget)
        if result.decides_alike:
            break
    if result.kept:
        with locked(catalog.folder):
            write_together({catalog.folder / STUDENT_FILE: student})
    return result


def _distinct_texts(rows: Sequence[Row], encoder: Encoder, long_texts: bool) -> list[str]:
    """Return what the fuzzy layer reads of each row, once each and in a fixed random order."""
    texts = sorted({matched_text(row.full_text, encoder, long_texts) for row in rows} - {""})
    random.Random(0).shuffle(texts)
    return texts


def _compare(
    student: bytes,
    fitted: FittedFuzzy,
    encoder: Encoder,
    texts: Sequence[str],
    expected: Sequence[FuzzyMatch],
    max_error: float,
) -> StudentResult:
    matcher = FuzzyMatcher(with_student(fitted, student), encoder)
    routes = _routes(matcher.match(texts), fitted.cutoff)
    expected_routes = _routes(expected, fitted.cutoff)
    changed = sum(one != other for one, other in zip(routes, expected_routes, strict=True))
    added_error = _estimated_error(routes, expected) - _estimated_error(expected_routes, expected)
    asked = max(len(texts) - matcher.answered["quick"], 1)
    return StudentResult(len(texts), matcher.answered["student"] / asked, changed / len(texts), added_error / max_error)


def _routes(matches: Sequence[FuzzyMatch], cutoff: float) -> list[str | None]:
    return [match.candidates[0].scene if (match.confidence or 0) >= cutoff else None for match in matches]


def _estimated_error(routes: Sequence[str | None], expected: Sequence[FuzzyMatch]) -> float:
    """Return the share of the routes that are wrong, if the encoder's confidences are right. It needs no labels."""
    rightly = sum(
        match.confidence or 0
        for scene, match in zip(routes, expected, strict=True)
        if scene == match.candidates[0].scene
    )
    routed = sum(scene is not None for scene in routes)
    return 1 - rightly / routed if routed else 0.0
