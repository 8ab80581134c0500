"""Fitting the classifiers of sentences for a bundle, once for each encoder and set of examples."""

from functools import cache
from importlib import resources
from pathlib import Path

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Parts, digest
from shunter.catalog.model import Config
from shunter.encoders.protocol import Encoder
from shunter.kinds.classifier import CHOICES, KINDS, PURPOSES, STANCES
from shunter.kinds.fit import fit_classifier
from shunter.kinds.screen import SCREEN, fit_screen
from shunter.messages import to_json
from shunter.settings import Settings


def kind_parts(config: Config, encoder: Encoder, settings: Settings) -> Parts:
    """Return the classifiers' parts. They are cached beside the encoder, since catalogues mostly share them."""
    label = digest(to_json(config.kinds) + encoder.id.encode() + _source_digest())
    fits = BundleCache(settings.home / "encoders", settings.cache_mb)

    def fit(*names: str) -> Parts:
        return {part: fit_classifier(KINDS[part], config.kinds, encoder) for part in names}

    parts = fits.once(f"kinds-{label}", lambda: {**fit(PURPOSES, STANCES), SCREEN: fit_screen(config.kinds)}).parts
    if not config.clarify:
        return parts
    return {**parts, **fits.once(f"choices-{label}", lambda: fit(CHOICES)).parts}


@cache
def _source_digest() -> bytes:
    """Return a hash of the shipped examples and of the code that fits them."""
    package = Path(str(resources.files("shunter.kinds")))
    files = sorted([*package.glob("*.py"), *package.glob("examples/*.txt")])
    return digest(b"".join(path.read_bytes() for path in files)).encode()
