"""Everyday requests that belong to no business: samples for quantisation, and out-of-scope rows for training."""

from importlib.resources import files

from shunter.text import clean


def generic_requests() -> list[str]:
    """Return the lines of generic_requests.txt."""
    lines = (files(__package__) / "generic_requests.txt").read_text(encoding="utf-8").splitlines()
    return [clean(line) for line in lines if not line.startswith("#")]
