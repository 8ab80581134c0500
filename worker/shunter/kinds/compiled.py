"""Fitting the classifiers of sentences for a bundle, once for each encoder and set of examples."""

from functools import cache
from importlib import resources
from pathlib import Path

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Parts, digest
from shunter.catalog.model import Catalog, Config
from shunter.encoders.protocol import Encoder
from shunter.kinds.classifier import CHOICES, KINDS, PURPOSES, STANCES, Classifier
from shunter.kinds.fit import fit_classifier
from shunter.kinds.screen import SCREEN, fit_screen
from shunter.messages import to_json
from shunter.settings import Settings


def kind_parts(catalog: Catalog, encoder: Encoder, settings: Settings) -> Parts:
    """Return the parts of the classifiers that a catalogue needs."""
    config = catalog.config
    needed = [STANCES]
    if config.repos or any(scene.kind == "code" for scene in catalog.scenes):
        needed.append(PURPOSES)
    if config.clarify:
        needed.append(CHOICES)
    return {name: data for part in needed for name, data in _fitted(part, config, encoder, settings).items()}


def code_classifier(config: Config, encoder: Encoder, settings: Settings) -> Classifier:
    """Return the classifier of code requests, for use without a bundle."""
    return Classifier(PURPOSES, _fitted(PURPOSES, config, encoder, settings), config, encoder)


def _fitted(part: str, config: Config, encoder: Encoder, settings: Settings) -> Parts:
    """Return one classifier's parts. They are cached beside the encoder, since catalogues mostly share them."""

    def fit() -> Parts:
        parts = {part: fit_classifier(KINDS[part], config.kinds, encoder)}
        return parts | {SCREEN: fit_screen(config.kinds)} if part == STANCES else parts

    label = digest(to_json([part, config.kinds, encoder.id]) + _source_digest())
    return BundleCache(settings.home / "encoders", settings.cache_mb).once(f"kinds-{label}", fit).parts


@cache
def _source_digest() -> bytes:
    """Return a hash of the shipped examples and of the code that fits them."""
    package = Path(str(resources.files("shunter.kinds")))
    files = sorted([*package.glob("*.py"), *package.glob("examples/*.txt")])
    return digest(b"".join(path.read_bytes() for path in files)).encode()
