"""The gate: the cut-offs that say which layer may decide a request, and the reason when none may."""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

from shunter.errors import LlmFailure
from shunter.layers.findings import FuzzyMatch, KeywordScore, LlmChoice, Verdict
from shunter.layers.llm.fusion import Fusion
from shunter.messages import LlmAnswer, Reason, from_json

# Why a gate is strict: the catalogue has too few examples by people, or the traffic is unlike them.
StrictCause = Literal["few_examples", "unlike_traffic"]

WEIGHTS_FILE = Path(__file__).with_name("gate_weights.json")
RENEW = "Run `shunter calibrate` on the catalogue to renew it from the saved traffic."
# The detail of a fallback that the gate would have routed if it had not been tightened.
HELD_BACK = "the gate is tightened"
# The layers that route by a ranking, under the cut-off.
RANKING_LAYERS = ("fuzzy", "context")
_FAILURE_REASONS: dict[str, Reason] = {"invalid": "llm_invalid", "deadline": "deadline"}
# Where no conversation was measured, a turn may be this many times as likely to be wrong as `max_error`. On sgd val,
# with and without replies, the error of all routed turns is then just within the budget. The same goes for the LLM.
_EDGE_RISK = 6
# Until labels have measured the LLM, a pick that is less likely than this is not routed under any budget.
_LOWEST_LLM_CUTOFF = 0.7
# Until the fuzzy layer has learned this many real requests, even the LLM's answers that route nothing are worth their
# cost: they teach it which traffic is out of scope.
_FEWEST_LEARNED_ROWS = 100
# Under a strict gate, the fuzzy layer's own chance of being wrong may be this share of `max_error`. On live chat that
# is unlike the examples, the real chance is several times its own.
_STRICT_RISK = 0.54
# Under a strict gate, a pick may be this likely to be wrong. Most that are routed are far surer, and on live chat a
# stricter cut-off hardly lowers their error. It is kept within these multiples of `max_error`.
_STRICT_LLM_RISK = 0.105
_LEAST_LLM_RISK, _MOST_LLM_RISK = 1.2, 3.5
# A confidence this near to the cut-off, in log-odds, is a close call, which a student leaves to the encoder. On
# banking77's validation split that is a ninth of the requests, and coverage is then the encoder's.
CLOSE_CALL = 0.5
_CLOSE_ODDS = math.exp(CLOSE_CALL)


@dataclass(frozen=True, slots=True)
class PlattScaling:
    """Corrects a probability that was fitted on examples to hold on traffic, by a line in log-odds."""

    slope: float
    shift: float

    def __call__(self, probability: float) -> float:
        right = math.pow(probability, self.slope) * math.exp(self.shift)
        wrong = math.pow(1 - probability, self.slope)
        return round(right / (right + wrong), 6)

    def inverse(self) -> "PlattScaling":
        """Return the scaling that undoes this one."""
        return PlattScaling(1 / self.slope, -self.shift / self.slope)


@dataclass(frozen=True, slots=True)
class ShippedWeights:
    """What needs no labels: the fusion's weights, and the correction for traffic that is unlike the examples."""

    format: Literal[1]
    fusion: dict[str, float]
    unlike_traffic: PlattScaling


@cache
def shipped_weights() -> ShippedWeights:
    """Return the weights in WEIGHTS_FILE. `python -m benchmarks.budget --refit` fits them."""
    return from_json(ShippedWeights, WEIGHTS_FILE.read_bytes(), WEIGHTS_FILE.name)


def shipped_fusion() -> Fusion:
    """Return the fusion for an LLM that no labels have measured."""
    return Fusion(shipped_weights().fusion)


@dataclass(frozen=True, slots=True)
class Gate:
    """The cut-offs that keep wrong routings within `max_error`.

    Args:
        status: How the gate was set.
        max_error: The budget.
        cutoff: The score from which the fuzzy layer decides. That is a similarity under a fixed gate, and otherwise
            its probability before any `correction`.
        margin: Under a fixed gate, the least lead of the best scene.
        keyword_score: The score from which the keyword layer decides, if labelled traffic chose one.
        agreement: Otherwise the keyword layer must name the fuzzy layer's best candidate, whose probability must reach
            this share of `cutoff`.
        correction: Turns the fuzzy layer's probability into the confidence that decisions state.
        fallback_rate: The expected share of requests that fall back.
        warning: Why a saved certificate no longer applies.
        context_weights: The context layer's weights, if the gate was set on conversations. They then share `cutoff`.
        labelled_rows: How many rows of labelled traffic the fuzzy layer learned and the gate was set on.
        learned_rows: How many real requests the fuzzy layer learned in all, from people or from the LLM.
        fusion: How much the LLM's answers count.
        least_confidence: The confidence that every route needs, if the audit found the budget broken.
        least_by_scene: The confidence that a route needs to a scene that has a budget of its own.
        strict: Why the gate is strict, if it is. The LLM then checks the fuzzy layer's routes too.
        usual_cutoff: What `cutoff` was before the gate became strict.
    """

    status: Literal["fixed", "estimated", "certified"]
    max_error: float
    cutoff: float
    margin: float = 0.0
    keyword_score: float | None = None
    agreement: float | None = None
    correction: PlattScaling | None = None
    fallback_rate: float | None = None
    warning: str | None = None
    context_weights: dict[str, float] | None = field(default=None, hash=False)
    labelled_rows: int = 0
    learned_rows: int = 0
    fusion: Fusion = field(default_factory=shipped_fusion)
    least_confidence: float = 0.0
    least_by_scene: dict[str, float] = field(default_factory=dict, hash=False)
    strict: StrictCause | None = None
    usual_cutoff: float | None = None

    @property
    def lacks_conversations(self) -> bool:
        """Whether the gate is certified, but on rows that had no conversations."""
        return self.status == "certified" and self.context_weights is None

    @property
    def llm_cutoff(self) -> float:
        """The confidence from which the LLM's pick is routed. At 1 the LLM is not asked."""
        strict = 1 - min(max(_STRICT_LLM_RISK, _LEAST_LLM_RISK * self.max_error), _MOST_LLM_RISK * self.max_error)
        if self.fusion.cutoff is not None:
            return max(self.fusion.cutoff, strict) if self.strict else self.fusion.cutoff
        # Labels that did not measure the LLM may have spent the whole budget without it.
        if self.strict or self.labelled_rows or self.correction:
            return max(strict, _LOWEST_LLM_CUTOFF)
        return max(min(self.cutoff, 1 - _EDGE_RISK * self.max_error), _LOWEST_LLM_CUTOFF)

    def judge_fuzzy(self, match: FuzzyMatch) -> Verdict:
        """Route to the best candidate if it reaches the cut-off, and otherwise fall back with the reason."""
        if not match.candidates:
            return Verdict("fallback", reason="low_confidence")
        if self.status == "fixed":
            return self._judge_similarity(match)
        return self._judge_ranking("fuzzy", match, self.cutoff, self.confidence(match) or 0.0)

    def judge_context(self, match: FuzzyMatch) -> Verdict:
        """Route a turn to the scene that its conversation is most likely about, or fall back with the reason.

        A gate that was set without conversations cannot vouch for a loose cut-off or a raised confidence here.
        """
        if not match.candidates:
            return Verdict("fallback", reason="low_confidence")
        cutoff = self.cutoff
        confidence = self.confidence(match) or 0.0
        if self.context_weights is None:
            estimated = max(1 - _EDGE_RISK * self.max_error, 0.5)
            # A fixed cut-off is a similarity, and a catalogue without examples has the cut-off 1.
            cutoff = estimated if self.status == "fixed" or cutoff >= 1 else max(cutoff, estimated)
            confidence = min(match.confidence or 0.0, confidence)
        return self._judge_ranking("context", match, cutoff, confidence)

    def is_close_call(self, match: FuzzyMatch) -> bool:
        """Return whether slightly other odds would change the fuzzy layer's verdict."""
        least = self._least_for(match.candidates[0].scene)
        cutoff = max(self.cutoff, self.correction.inverse()(least) if self.correction else least)
        confidence = match.confidence or 0.0
        # Both are odds, multiplied out so that a probability of 1 needs no care.
        own = confidence * (1 - cutoff)
        needed = cutoff * (1 - confidence)
        return needed / _CLOSE_ODDS < own < needed * _CLOSE_ODDS

    def confidence(self, match: FuzzyMatch) -> float | None:
        """Return the probability that the best candidate is right, after any correction."""
        if self.correction is None or match.confidence is None:
            return match.confidence
        return self.correction(match.confidence)

    def trusts_keywords(self, match: FuzzyMatch, keyword: KeywordScore) -> bool:
        """Return whether the keyword layer may decide a request that the fuzzy layer could not.

        It states no confidence, so it may not where a route needs one.
        """
        if keyword.scene is None or self._least_for(keyword.scene):
            return False
        if self.keyword_score is not None:
            return keyword.score >= self.keyword_score
        if self.agreement is None:
            return False
        return _layers_agree(match, keyword) and (match.confidence or 0.0) >= self.agreement * self.cutoff

    def asks_llm(self, match: FuzzyMatch, verdict: Verdict, text: str) -> bool:
        """Return whether to ask the LLM: about a route that it is to check, and about an undecided request.

        Once enough is learned, it is spared the requests for which no answer could reach the cut-off.
        """
        if not match.candidates or self.llm_cutoff >= 1:
            return False
        if verdict.scene is None:
            # An LLM that is ignored can earn its weight back only by being asked.
            is_learning = self.learned_rows < _FEWEST_LEARNED_ROWS or self.fusion.is_ignored
            return is_learning or self.fusion.best_case(self._for_fusion(match), text) >= self.llm_cutoff
        if verdict.layer not in RANKING_LAYERS or self.fusion.is_ignored:
            return False
        return bool(self.strict) or (verdict.confidence or 0.0) < self.fusion.checks_below

    def weigh_llm(self, match: FuzzyMatch, choice: LlmChoice, text: str) -> LlmAnswer:
        """Return the LLM's answer about a text, with the probability that it is right. A fixed gate has none."""
        answer = LlmAnswer(choice.scene, choice.sure)
        if self.status == "fixed":
            return answer
        return replace(answer, confidence=self.fusion.probability(self._for_fusion(match), answer, text))

    def judge_llm(self, match: FuzzyMatch, answer: LlmAnswer, tied: bool = False) -> Verdict:
        """Route to the pick that `weigh_llm` returned if it reaches the cut-off, or else fall back with the reason."""
        scene = answer.scene
        confidence = answer.confidence
        if scene is None and tied:
            return Verdict("fallback", reason="ambiguous", detail="the LLM found several candidates equally good")
        if scene is None:
            return Verdict("fallback", reason="llm_none", detail="the LLM chose none of the candidates")
        least = self._least_for(scene)
        if confidence is None and not least:
            return Verdict("llm", scene)
        if confidence is not None and confidence >= max(self.llm_cutoff, least) and not self.fusion.is_ignored:
            return Verdict("llm", scene, confidence)
        detail = HELD_BACK if self._holds_back(match) else f"the LLM chose {scene}, which is not likely enough"
        return Verdict("fallback", reason=_reason_for_doubt(match), detail=detail)

    def judge_llm_failure(self, match: FuzzyMatch, keyword: KeywordScore, failure: LlmFailure) -> Verdict:
        """Fall back with the cause. Under a fixed gate, route by keywords if they name the best candidate.

        A calibrated gate has already tried the keywords, and an outage must not add errors to its budget.
        """
        reason = _FAILURE_REASONS.get(failure.kind, "llm_unavailable")
        detail = f"{failure.kind}: {failure}"
        if self.status == "fixed" and _layers_agree(match, keyword):
            return Verdict("keyword", keyword.scene, reason=reason, detail=detail)
        return Verdict("fallback", reason=reason, detail=detail)

    def with_llm(self, llm_fingerprint: str | None) -> "Gate":
        """Return the gate as it applies with this LLM. A certificate holds with the LLM that it measured, or none."""
        if llm_fingerprint is None:
            return self
        if self.fusion.fingerprint == llm_fingerprint:
            return replace(self, fallback_rate=self.fusion.fallback_rate)
        if self.fusion.fingerprint is None and self.status != "certified":
            return self
        warning = f"the calibration did not measure this LLM and prompt, so the gate is only estimated. {RENEW}"
        return replace(self, status="estimated", fusion=shipped_fusion(), warning=warning)

    def without_llm(self) -> "Gate":
        """Return the gate that asks no LLM."""
        return replace(self, fusion=replace(self.fusion, cutoff=1.0))

    def made_strict(self, cause: StrictCause) -> "Gate":
        """Return the gate for traffic that it was not estimated on. A fixed gate stays as its owner set it."""
        if self.strict or self.status == "fixed":
            return self
        return replace(
            self,
            status="estimated",
            strict=cause,
            cutoff=max(self.cutoff, 1 - _STRICT_RISK * self.max_error),
            usual_cutoff=self.cutoff,
            correction=shipped_weights().unlike_traffic,
            keyword_score=None,
            agreement=None,
            fallback_rate=None,
        )

    def made_usual(self) -> "Gate":
        """Return a strict gate with its usual cut-off, for labelled traffic to set anew."""
        return replace(self, strict=None, cutoff=self.usual_cutoff or self.cutoff, usual_cutoff=None, correction=None)

    def _for_fusion(self, match: FuzzyMatch) -> FuzzyMatch:
        """Return the ranking as the LLM's weights were fitted to it: corrected only if the gate is strict."""
        return replace(match, confidence=self.confidence(match)) if self.strict else match

    def _judge_ranking(self, layer: str, match: FuzzyMatch, cutoff: float, confidence: float) -> Verdict:
        scene = match.candidates[0].scene
        if (match.confidence or 0.0) >= cutoff and confidence >= self._least_for(scene):
            return Verdict(layer, scene, confidence)
        detail = HELD_BACK if self._holds_back(match) else None
        return Verdict("fallback", reason=_reason_for_doubt(match), detail=detail)

    def _judge_similarity(self, match: FuzzyMatch) -> Verdict:
        scene = match.candidates[0].scene
        best, runner_up, *_ = [*(candidate.confidence for candidate in match.candidates), 0.0]
        if best < max(self.cutoff, self._least_for(scene)):
            return Verdict("fallback", reason="low_confidence")
        if best - runner_up < self.margin:
            return Verdict("fallback", reason="ambiguous")
        return Verdict("fuzzy", scene)

    def _least_for(self, scene: str) -> float:
        """Return the confidence that a route to this scene needs, whichever layer finds it."""
        return max(self.least_confidence, self.least_by_scene.get(scene, 0.0))

    def _holds_back(self, match: FuzzyMatch) -> bool:
        """Return whether the gate is tightened, and would otherwise have let the fuzzy layer decide."""
        is_tightened = bool(self.strict or self.least_confidence)
        return is_tightened and (match.confidence or 0.0) >= (self.usual_cutoff or self.cutoff)


def _reason_for_doubt(match: FuzzyMatch) -> Reason:
    """Return `ambiguous` if two scenes share most of the probability, and otherwise `low_confidence`."""
    best, runner_up, *_ = [*(candidate.confidence for candidate in match.candidates), 0.0, 0.0]
    return "ambiguous" if best + runner_up > 0.5 and runner_up > best / 2 else "low_confidence"


def _layers_agree(match: FuzzyMatch, keyword: KeywordScore) -> bool:
    return any(best.scene == keyword.scene for best in match.candidates[:1])
