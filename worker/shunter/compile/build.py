"""Compiling a catalogue into a bundle: its encoder, fitted classifiers, code indexes and gate."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle, Parts, digest
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Row
from shunter.catalog.twins import with_twins_merged
from shunter.compile.saved_calibration import choose_gate
from shunter.compile.student_parts import with_int8_landmarks, with_student
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.readable import readable_catalog
from shunter.encoders.student import saved_student
from shunter.encoders.vector_store import example_vectors
from shunter.kinds.compiled import kind_parts
from shunter.layers.fuzzy.matcher import FULL, STUDENT
from shunter.layers.gate import Gate
from shunter.llm.http_client import open_chat
from shunter.messages import from_json, to_json
from shunter.router import CATALOG, GATE, Router
from shunter.settings import Settings, load_settings
from shunter.topology.indexing.repos import index_parts
from shunter.training.fit import FittedFuzzy, fit_fuzzy, fit_traffic_folds

log = logging.getLogger(__name__)

_ESTIMATE = "estimate.json"


def load_router(folder: str | Path) -> Router:
    """Compile a catalogue and return a router for it that runs in this process. It needs no Redis.

    The `SHUNTER_*` variables apply, such as those that name an LLM.

    Args:
        folder: The folder that holds catalog.yaml.

    Returns:
        The router.

    Raises:
        CatalogError: The catalogue has a mistake, or its encoder cannot be loaded.
        ShunterError: A setting is invalid.
    """
    settings = load_settings()
    router = Router(
        compile_catalog(load_catalog(Path(folder)), settings),
        open_chat(settings),
        conversation_ttl=settings.conversation_ttl,
    )
    if router.gate.warning:
        log.warning(router.gate.warning)
    return router


def compile_catalog(catalog: Catalog, settings: Settings) -> Bundle:
    """Return the bundle to serve. Only what changed since the last time is embedded, fitted or indexed again."""
    encoder = prepare_encoder(catalog, settings)
    fitted = _fit_once(catalog, encoder, settings)
    parts = {**_fuzzy_parts(catalog, encoder, fitted), **index_parts(catalog, encoder, settings)}
    return _assemble(catalog, encoder, settings, parts, choose_gate(catalog, fitted, encoder.id, saved=True))


def compile_trial(catalog: Catalog, settings: Settings) -> Bundle:
    """Compile a catalogue for an experiment, such as one fold. Repositories and the saved calibration are left out."""
    encoder = prepare_encoder(catalog, settings)
    fitted = fit_trial(catalog, encoder, settings)
    parts = _fuzzy_parts(catalog, encoder, fitted)
    return _assemble(catalog, encoder, settings, parts, choose_gate(catalog, fitted, encoder.id, saved=False))


def compile_traffic_folds(catalog: Catalog, bundle: Bundle, settings: Settings) -> Iterator[tuple[list[Row], Bundle]]:
    """Yield each fold of the catalogue's labelled traffic, and its `bundle` as it would be without those rows."""
    encoder = prepare_encoder(catalog, settings)
    embed = example_vectors(catalog, encoder, settings).embed
    shared = dict(bundle.parts)
    for rows, parts in fit_traffic_folds(_to_fit(catalog, encoder), encoder, embed):
        own = with_int8_landmarks(parts) if STUDENT in shared else parts
        yield rows, Bundle(bundle.digests, {**shared, **own})


def _assemble(catalog: Catalog, encoder: Encoder, settings: Settings, parts: Parts, gate: Gate) -> Bundle:
    # Learned rows are people's requests, which a bundle must not hold.
    served = catalog.model_copy(update={"learned": ()})
    classifiers = kind_parts(catalog, encoder, settings)
    own = Bundle.of({**classifiers, **parts, CATALOG: to_json(served), GATE: to_json(gate)})
    shared = _bundle_of(encoder)
    return Bundle({**shared.digests, **own.digests}, {**shared.parts, **own.parts})


@lru_cache(maxsize=1)
def _bundle_of(encoder: Encoder) -> Bundle:
    """Return the encoder's parts, which are too large to read and hash again for every fold."""
    return Bundle.of(dict(encoder.parts))


def _to_fit(catalog: Catalog, encoder: Encoder) -> Catalog:
    """Return the catalogue to fit on: twin scenes as one, and no example that the encoder cannot read."""
    return readable_catalog(with_twins_merged(catalog), encoder)


def _fuzzy_parts(catalog: Catalog, encoder: Encoder, fitted: FittedFuzzy) -> Parts:
    """Return the fuzzy layer's parts, with the catalogue's student if it has one."""
    student = saved_student(catalog.folder, encoder.id) if FULL in fitted.parts else None
    return with_student(fitted, student) if student else fitted.parts


def _fit_once(catalog: Catalog, encoder: Encoder, settings: Settings) -> FittedFuzzy:
    """Return the fitted fuzzy layer, from the cache if the catalogue, the encoder and the code are unchanged."""
    label = digest(to_json(catalog) + encoder.id.encode() + _source_digest())
    fits = BundleCache(settings.home / "fits", settings.cache_mb)
    parts = dict(fits.once(label, lambda: _fit(catalog, encoder, settings)).parts)
    estimate = from_json(dict, parts.pop(_ESTIMATE))
    return FittedFuzzy(parts=parts, **estimate)


def fit_trial(catalog: Catalog, encoder: Encoder, settings: Settings) -> FittedFuzzy:
    """Fit the fuzzy layer for an experiment. The fit is not cached, and no stored vector is deleted."""
    return fit_fuzzy(_to_fit(catalog, encoder), encoder, example_vectors(catalog, encoder, settings).embed)


def _fit(catalog: Catalog, encoder: Encoder, settings: Settings) -> Parts:
    collection = example_vectors(catalog, encoder, settings)
    used: list[str] = []

    def embed(texts: Sequence[str]) -> Vectors:
        used.extend(texts)
        return collection.embed(texts)

    fitted = fit_fuzzy(_to_fit(catalog, encoder), encoder, embed)
    collection.keep_only(used)
    estimate = {name: value for name, value in vars(fitted).items() if name != "parts"}
    return {**fitted.parts, _ESTIMATE: to_json(estimate)}


@cache
def _source_digest() -> bytes:
    """Return a hash of all of Shunter's files, so that changed code never reuses a cached fit."""
    paths = sorted(Path(__file__).parents[1].rglob("*"))
    files = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
    return digest(b"".join(path.read_bytes() for path in files)).encode()
