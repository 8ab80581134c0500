"""What a code request asks for, judged from its wording with the names of code masked."""

import re
from collections.abc import Container, Sequence

from shunter.kinds.classifier import Classifier, Probabilities, likeliest, share_of
from shunter.kinds.examples import MASK
from shunter.kinds.llm_evidence import with_llm_evidence
from shunter.llm.chat import AskLlm
from shunter.topology.mentions import Mention, is_code_shaped

# Changes that every user of a name must follow, questions, and work that is done in one place.
INTERFACE = ("rename", "signature", "move")
QUESTIONS = ("users", "dependencies", "question")
LOCAL = ("trivial", "inside", "bug")
_SWEEP = ("sweep",)
# The purposes of a group lead to the same topologies, so their probabilities add up.
_GROUPS = (LOCAL, INTERFACE, QUESTIONS, _SWEEP, ("investigation",))
# Below this probability of the likeliest group, the LLM is asked.
_UNSURE = 0.6
# A start that is too large costs more than one that is too small, so these probabilities are needed. They were chosen
# on development wordings and on the benchmark's projects. A change of an interface needs the first if the request
# clearly names what is to change, and otherwise the second.
LEAST_IF_NAMED, LEAST_IF_UNNAMED = 0.4, 0.6
LEAST_FOR_SWEEP = 0.45
# A request with a body mostly describes a fault, and a report nearly always does. Any other purpose needs these.
LEAST_WITH_BODY, LEAST_FOR_REPORT = 0.8, 0.88
# A trivial edit settles the file, so it needs this probability by itself.
LEAST_FOR_TRIVIAL = 0.75

_TOKEN = re.compile(r"[A-Za-z_][\w./\\#:-]*[\w/]", re.ASCII)
_DECORATION = re.compile(rf"[`'\"]?({MASK}|bar)(\.py|/)?(?:\(\))?[`'\"]?")
_MASKS = {"file": f"{MASK}.py", "folder": f"{MASK}/"}


def weigh_purposes(
    order: str, mentions: Sequence[Mention], classifier: Classifier, ask_llm: AskLlm | None
) -> Probabilities:
    """Return the probability of each purpose for `order`, the part of a request that says what to do."""
    purposes = classifier.probabilities(masked(order, mentions, classifier.frequencies))
    if ask_llm and share_of(_likeliest_group(purposes), purposes) < _UNSURE:
        return with_llm_evidence(purposes, ask_llm, order, order)
    return purposes


def choose_purpose(purposes: Probabilities, *, is_report: bool, has_body: bool, is_named: bool) -> str:
    """Return the likeliest purpose or, if it is not likely enough for what it would cost, a local one."""
    group = _likeliest_group(purposes)
    least = 0.0
    if is_report:
        least = LEAST_FOR_REPORT
    elif has_body:
        least = LEAST_WITH_BODY
    elif group == INTERFACE:
        least = LEAST_IF_NAMED if is_named else LEAST_IF_UNNAMED
    elif group == _SWEEP:
        least = LEAST_FOR_SWEEP
    if group != LOCAL and share_of(group, purposes) >= least:
        return likeliest(group, purposes)
    return "trivial" if purposes["trivial"] >= LEAST_FOR_TRIVIAL else likeliest(("inside", "bug"), purposes)


def masked(order: str, mentions: Sequence[Mention], known_words: Container[str]) -> str:
    """Return the text with `foo` for a name, `foo.py` for a file, `foo/` for a folder and `bar` for an unknown name.

    What the repository does not define is left as it is if it is a plain word, or known, as "KeyError" is.
    """
    masks = {mention.text: _mask_of(mention) for mention in mentions if mention.kind not in ("quote", "use")}
    used = {mention.text for mention in mentions if mention.kind == "use"}
    for text in sorted(masks, key=len, reverse=True):
        order = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", masks[text], order, flags=re.ASCII)

    def mask_other(found: re.Match[str]) -> str:
        token = found[0]
        if token in masks.values() or token.lower() in known_words or not is_code_shaped(token):
            return token
        if "/" in token and "." in token:
            return _MASKS["file"]
        return MASK if token in used else "bar"

    return _DECORATION.sub(r"\1\2", _TOKEN.sub(mask_other, order))


def _mask_of(mention: Mention) -> str:
    is_path = not mention.symbols and is_code_shaped(mention.text)
    return _MASKS.get(mention.kind, MASK) if is_path else MASK


def _likeliest_group(purposes: Probabilities) -> tuple[str, ...]:
    return max(_GROUPS, key=lambda group: share_of(group, purposes))
