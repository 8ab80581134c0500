"""Taking the scenes that a request may not go to out of the fuzzy layer's ranking."""

from collections.abc import Container
from dataclasses import replace

from shunter.layers.findings import FuzzyMatch, RequestState
from shunter.messages import Candidate

# A scene can stand in for an excluded one if its nearest example is at most this much less similar to the request.
# On clinc150 val, 0.6% of the requests for an excluded scene then go to an unrelated one; at 0.1 it is 3.8%.
_SIMILARITY_GAP = 0.05


def exclude_scenes(state: RequestState) -> None:
    """Name the right twins in a request's ranking, and remove the excluded scenes from it.

    If that removes the best scene, the rule that did is recorded.
    """
    ranked = tuple(replace(one, scene=state.twins.get(one.scene, one.scene)) for one in state.fuzzy.candidates)
    if ranked:
        state.rule = state.excluded.get(ranked[0].scene)
        state.fuzzy = without_scenes(replace(state.fuzzy, candidates=ranked), state.excluded)


def without_scenes(match: FuzzyMatch, excluded: Container[str]) -> FuzzyMatch:
    """Return the ranking of the other scenes.

    The best of them inherits the probability of an excluded scene only if it fits the request about as well. Otherwise
    a request for an excluded scene would go to whichever unrelated one came second.
    """
    kept = [candidate for candidate in match.candidates if candidate.scene not in excluded]
    if len(kept) == len(match.candidates):
        return match
    if not kept:
        return replace(match, candidates=(), confidence=None)
    top, best = match.candidates[0], kept[0]
    if match.confidence is None:
        # Under a fixed gate the scores are similarities, which the other scenes do not affect.
        return replace(match, candidates=tuple(kept))
    rivals = (one for one in match.candidates if one.scene in excluded and _fits_as_well(best, one))
    share = best.confidence + sum(rival.confidence for rival in rivals)
    confidence = min(match.confidence * share / top.confidence, max(share, match.confidence))
    return replace(match, candidates=(replace(best, confidence=share), *kept[1:]), confidence=confidence)


def _fits_as_well(candidate: Candidate, other: Candidate) -> bool:
    if candidate.confidence >= other.confidence:
        return True
    if candidate.similarity is None or other.similarity is None:
        return False
    return candidate.similarity >= other.similarity - _SIMILARITY_GAP
