"""The features from which the size of a change is predicted.

A report gets only the feature `report`. Neither its wording nor what it matches predicts the size of its fix on a
project left out of the fit, so it gets the sizes that reports usually have.
"""

from math import log, log1p

from shunter.messages import ComplexityVector
from shunter.topology import request_patterns
from shunter.topology.query import Query, sentences
from shunter.topology.search import Retrieval

SizeFeatures = dict[str, float]

# Each feature's name, and what a decision's `why` says when the feature is above its mean.
DESCRIPTIONS = {
    "cosmetic": "it reads as a cosmetic edit",
    "oversight": "it reads as a small oversight",
    "fix": "it reads as a fix",
    "feature": "it reads as a new feature",
    "restructuring": "it reads as a restructuring",
    "removal": "it reads as a removal",
    "sweep": "it reads as a sweep",
    "list": "it lists several things",
    "plural": "it speaks in the plural",
    "few_words": "it says little about what to change",
    "report": "it is written as a report of a fault",
    "names_code": "it names the code to change",
    "one_file": "its first line points to one file",
    "named_files": "it names code in several files",
    "named_directory": "it names a directory",
    "focus": "the best matches stand out",
    "n_f": "many files match about as well",
    "d_dep": "the matching files depend on each other",
}

# A request with at most this many words beside stop words, such as "update the dependencies", is vague.
FEW_WORDS = 2


def wording_features(query: Query) -> SizeFeatures:
    """Return the features that need no repository."""
    if query.is_report:
        return {"report": 1.0}
    opening = sentences(query.headline)[0]
    features = {edit: bool(words.search(query.headline)) for edit, words in request_patterns.EDITS.items()}
    features["list"] = bool(request_patterns.LIST.search(opening))
    features["plural"] = bool(request_patterns.PLURAL.search(opening))
    features["few_words"] = len(query.words) <= FEW_WORDS
    return {"report": 0.0} | {name: float(value) for name, value in features.items()}


def size_features(found: Retrieval, vector: ComplexityVector) -> SizeFeatures:
    """Return all features. `n_s`, `h_t` and `rho_x` are left out, as they mostly reflect a project's style."""
    if found.query.is_report:
        return wording_features(found.query)
    named = [mention for mention in found.query.mentions if found.query.in_headline(mention)]
    single_files = {mention.files for mention in named if len(mention.files) == 1}
    return wording_features(found.query) | {
        "names_code": float(bool(named)),
        "one_file": float(len(found.query.definitions) == 1),
        "named_files": log(max(len(single_files), 1)),
        "named_directory": log1p(found.relevant if found.query.kind == "structural" else 0),
        "focus": found.focus,
        "n_f": log(max(vector.n_f, 1)),
        "d_dep": log1p(vector.d_dep),
    }
