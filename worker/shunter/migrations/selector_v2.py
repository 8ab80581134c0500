"""Reads the topology selector's weights of releases 0.1 (format 1) and 0.2 (format 2).

Both held a logistic regression from a request's features to its size. What it gave a typical request of each form
becomes that form's share of each size.
"""

from math import exp
from typing import Any

# What release 0.2 gave weights of format 1, which had no such figure.
_REACH_ERROR = 0.861
# The features of a typical request of each form. The others count as their mean.
_FEATURES = {"report": {"report": 1}, "fix": {"report": 0, "fix": 1, "feature": 0}, "other": {"report": 0, "fix": 0}}
# Format 1 keyed features by sentences.
_NAMES = {"it reads as a fix": "fix", "it reads as a new feature": "feature"}


def upgrade_weights(stored: Any) -> Any:
    """Return one repository's weights in today's format. Anything that is not of an older format is left as it is."""
    try:
        if stored["format"] == 1:
            stored = _to_format_2(stored)
        if stored["format"] == 2:
            sizes = {form: _shares(stored, features) for form, features in _FEATURES.items()}
            kept = {name: value for name, value in stored.items() if name != "bias"}
            return kept | {"sizes": sizes, "format": 3}
    except (LookupError, TypeError, ValueError, OverflowError):
        # Validation then says what is wrong with it.
        pass
    return stored


def _to_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    clues = dict(stored["clues"])
    # A name below the title counted half as much as one in it.
    ranking = clues | {f"body_{name}": clues.get(name, 0) / 2 for name in ("defines", "uses")}
    sizes = {_NAMES.get(sentence, sentence): column for sentence, column in dict(stored["signs"]).items()}
    kept = {name: stored[name] for name in ("fitted_on", "bias")}
    return kept | {"ranking": ranking, "sizes": sizes, "reach_error": _REACH_ERROR, "format": 2}


def _shares(stored: dict[str, Any], features: dict[str, int]) -> list[float]:
    logits = list(stored["bias"])
    for name, column in dict(stored["sizes"]).items():
        offset = features.get(name, column["mean"]) - column["mean"]
        logits = [logit + offset * weight for logit, weight in zip(logits, column["weights"], strict=True)]
    odds = list(map(exp, logits))
    return [round(value / sum(odds), 3) for value in odds]
