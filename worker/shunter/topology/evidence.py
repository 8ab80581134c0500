"""What the selector weighs: a few general signs of a change's size, each named by the words that explain it."""

import re
from math import log, log1p

from shunter.messages import ComplexityVector
from shunter.topology import wording
from shunter.topology.query import Query, sentences
from shunter.topology.search import Retrieval

Signs = dict[str, float]

_LIST = re.compile(r" and |, | & ")
_PLURAL = re.compile(r" [a-z]{3,}[^\Wisu]s\b")


def wording_signs(query: Query) -> Signs:
    signs = {f"it reads as {edit}": bool(words.search(query.headline)) for edit, words in wording.EDITS.items()}
    signs["it lists several things"] = bool(_LIST.search(query.headline))
    signs["it speaks in the plural"] = bool(_PLURAL.search(query.headline))
    signs["it goes into detail"] = len(sentences(query.text)) > 1
    return {sign: float(value) for sign, value in signs.items()}


def code_signs(found: Retrieval, vector: ComplexityVector) -> Signs:
    """`n_s` and `h_t` are left out: they follow a project's style more than the size of a change."""
    named = found.query.named
    return {
        "it names the code to change": float(bool(named)),
        "it names a directory": log1p(max((len(m.files) for m in named if m.kind == "folder"), default=0)),
        "the best matches stand out": found.focus,
        "many files match about as well": log(max(vector.n_f, 1)),
        "the matching files depend on each other": log1p(vector.d_dep),
        "their dependencies cross directories": vector.rho_x,
    }
