"""What the selector weighs: a few general signs of a change's size, each named by the words that explain it."""

from math import log, log1p

from shunter.messages import ComplexityVector
from shunter.topology import wording
from shunter.topology.query import Query, sentences
from shunter.topology.search import Retrieval

Signs = dict[str, float]

# "Update the dependencies" leaves more open than a request with several telling words.
FEW_WORDS = 2


def wording_signs(query: Query) -> Signs:
    opening = sentences(query.headline)[0]
    signs = {f"it reads as {edit}": bool(words.search(query.headline)) for edit, words in wording.EDITS.items()}
    signs["it lists several things"] = bool(wording.LIST.search(opening))
    signs["it speaks in the plural"] = bool(wording.PLURAL.search(opening))
    signs["it says little about what to change"] = len(query.words) <= FEW_WORDS
    return {sign: float(value) for sign, value in signs.items()}


def all_signs(found: Retrieval, vector: ComplexityVector) -> Signs:
    """`n_s`, `h_t` and `rho_x` are left out: they follow a project's style more than the size of a change."""
    named = found.query.mentions
    places = {mention.files for mention in named if len(mention.files) == 1}
    return wording_signs(found.query) | {
        "it names the code to change": float(bool(named)),
        "its first line points to one file": float(len(found.query.definitions) == 1),
        "it names code in several files": log(max(len(places), 1)),
        "it names a directory": log1p(max((len(m.files) for m in named if m.kind == "folder"), default=0)),
        "the best matches stand out": found.focus,
        "many files match about as well": log(max(vector.n_f, 1)),
        "the matching files depend on each other": log1p(vector.d_dep),
    }
