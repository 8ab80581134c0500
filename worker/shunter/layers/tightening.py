"""What tightens a gate in service, with no new bundle: unlike traffic, an LLM that guesses, and a broken budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from shunter.layers.gate import Gate
from shunter.layers.llm.fusion import NO_WEIGHT, Fusion
from shunter.messages import Decision

# Beyond chance, a useful LLM picks the fuzzy layer's best scene at least this often, even where that layer is unsure.
# The recorded LLM of the benchmarks does so 30 to 60% of the time.
_USEFUL_AGREEMENT = 0.2
# The picks must be this many times likelier under guessing than under that agreement, or the reverse.
_LIKELIHOOD_RATIO = 20


@dataclass(frozen=True, slots=True)
class Tightening:
    """What was found out about a gate in service.

    Args:
        unlike_traffic: Whether the traffic is unlike the rows that the gate was estimated on.
        llm_guesses: Whether the LLM agrees with the fuzzy layer no more often than chance.
        least_confidence: The confidence from which audited routes keep the budget, if the audit found it broken.
        least_by_scene: The same for each scene that broke a budget of its own.
    """

    unlike_traffic: bool = False
    llm_guesses: bool = False
    least_confidence: float = 0.0
    least_by_scene: dict[str, float] = field(default_factory=dict, hash=False)

    def apply(self, gate: Gate) -> Gate:
        """Return the tightened gate."""
        if self.unlike_traffic:
            gate = gate.made_strict("unlike_traffic")
        # Weights that were fitted to labels already know what the LLM is worth.
        if self.llm_guesses and gate.status != "fixed" and gate.fusion.fingerprint is None:
            gate = replace(gate, fusion=Fusion(NO_WEIGHT))
        if self.least_confidence or self.least_by_scene:
            gate = replace(
                gate,
                status="fixed" if gate.status == "fixed" else "estimated",
                least_confidence=self.least_confidence,
                least_by_scene=highest(gate.least_by_scene, self.least_by_scene),
                fallback_rate=None,
            )
        return gate


def highest(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    """Return the higher of the two least confidences for each scene."""
    return {scene: max(first.get(scene, 0.0), second.get(scene, 0.0)) for scene in first | second}


def llm_agrees(decision: Decision) -> bool | None:
    """Return whether the LLM picked the best-ranked scene, or None if it picked no scene."""
    if decision.llm is None or decision.llm.scene is None or not decision.candidates:
        return None
    return decision.llm.scene == decision.candidates[0].scene


def llm_guesses(agreements: Sequence[bool], scenes: int) -> bool | None:
    """Return whether an LLM picks among `scenes` scenes at random, or None if its picks do not tell yet.

    `agreements` says of each pick whether it was the best-ranked scene.
    """
    if scenes < 2:
        return None
    chance = 1 / scenes
    useful = chance + _USEFUL_AGREEMENT * (1 - chance)
    agreed = sum(agreements)
    disagreed = len(agreements) - agreed
    for_guessing = agreed * math.log(chance / useful) + disagreed * math.log((1 - chance) / (1 - useful))
    if abs(for_guessing) < math.log(_LIKELIHOOD_RATIO):
        return None
    return for_guessing > 0


def describe(gate: Gate, held_back: float | None = None) -> str | None:
    """Say how and why the gate is tightened and what would loosen it, or return None if it is not.

    `held_back` is the share of requests that fall back and that the usual gate would have routed.
    """
    found = []
    if gate.strict == "few_examples":
        found.append("The gate is strict, because few scenes have examples that people wrote.")
    elif gate.strict:
        found.append("The gate is strict, because the traffic is unlike the requests that it was set on.")
    if gate.least_confidence:
        least = f"{gate.least_confidence:.1%}"
        found.append(f"The audit found the budget broken, so a route now needs a confidence of {least}.")
    if found and held_back:
        found.append(f"It holds back {held_back:.0%} of requests.")
        found.append("Label about 200 requests and learn them, to win back those that are safe to route.")
    elif found:
        found.append("Label about 200 requests and learn them, to route more.")
    if gate.fusion.is_ignored:
        found.append("The LLM's answers are ignored, because they agree with the examples no more often than chance.")
    return " ".join(found) or None
