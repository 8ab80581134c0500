"""The gate: the cut-offs that say which layer may decide a request, and the reason when none may."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from shunter.errors import LlmFailure
from shunter.layers.findings import FuzzyMatch, KeywordScore, LlmChoice, Verdict
from shunter.messages import Reason

RENEW = "Run `shunter calibrate` on the catalogue to renew it from the saved traffic."
_FAILURE_REASONS: dict[str, Reason] = {"invalid": "llm_invalid", "deadline": "deadline"}
# Where no conversation was measured, a turn may be this many times as likely to be wrong as `max_error`. On sgd val,
# with and without replies, the error of all routed turns is then just within the budget.
_CONTEXT_EDGE_RISK = 6


@dataclass(frozen=True, slots=True)
class LlmPolicy:
    """How the LLM may be used, as `shunter calibrate` measured it for one model and prompt.

    `decides` is false if its answers broke the error budget. It is not asked about a request whose fuzzy confidence is
    under `floor`. `fallback_rate` is the share of requests that fell back with it.
    """

    fingerprint: str
    decides: bool
    floor: float = 0.0
    fallback_rate: float | None = None


@dataclass(frozen=True, slots=True)
class PlattScaling:
    """Corrects a probability that was fitted on examples to hold on labelled traffic, by a line in log-odds."""

    slope: float
    shift: float

    def __call__(self, probability: float) -> float:
        right, wrong = math.pow(probability, self.slope) * math.exp(self.shift), math.pow(1 - probability, self.slope)
        return round(right / (right + wrong), 6)


@dataclass(frozen=True, slots=True)
class Gate:
    """The cut-offs that keep wrong routings within `max_error`.

    The fuzzy layer decides when its score reaches `cutoff`. That is a similarity under a fixed gate, where the best
    scene must also lead by `margin`, and otherwise a probability.

    The keyword layer decides when its score reaches `keyword_score`, which is chosen on labelled traffic. Without such
    traffic it must name the fuzzy layer's best candidate, whose probability must reach `agreement` times `cutoff`.

    `context_weights` are the context layer's weights if the gate was set on conversations, which then share `cutoff`.

    `labelled_rows` is the number of rows of labelled traffic that the fuzzy layer learned and the gate was set on.

    `fallback_rate` is the expected share of requests that fall back. `warning` says why a saved certificate no longer
    applies.
    """

    status: Literal["fixed", "estimated", "certified"]
    max_error: float
    cutoff: float
    margin: float = 0.0
    keyword_score: float | None = None
    agreement: float | None = None
    correction: PlattScaling | None = None
    fallback_rate: float | None = None
    llm: LlmPolicy | None = None
    warning: str | None = None
    context_weights: dict[str, float] | None = field(default=None, hash=False)
    labelled_rows: int = 0

    @property
    def lacks_conversations(self) -> bool:
        """Whether the gate is certified, but on rows that had no conversations."""
        return self.status == "certified" and self.context_weights is None

    def judge_fuzzy(self, match: FuzzyMatch) -> Verdict:
        """Route to the best candidate if it reaches the cut-off, and otherwise fall back with the reason."""
        if reason := self._why_unsure(match):
            return Verdict("fallback", reason=reason)
        return Verdict("fuzzy", match.candidates[0].scene, self.confidence(match))

    def judge_context(self, match: FuzzyMatch) -> Verdict:
        """Route a turn to the scene that its conversation is most likely about, or fall back with the reason.

        A gate that was set without conversations cannot vouch for a loose cut-off or a raised confidence here.
        """
        belief, cutoff, confidence = match.confidence or 0.0, self.cutoff, self.confidence(match) or 0.0
        if self.context_weights is None:
            estimated = max(1 - _CONTEXT_EDGE_RISK * self.max_error, 0.5)
            # A fixed cut-off is a similarity, and a catalogue without examples has the cut-off 1.
            cutoff = estimated if self.status == "fixed" or cutoff >= 1 else max(cutoff, estimated)
            confidence = min(belief, confidence)
        if match.candidates and belief >= cutoff:
            return Verdict("context", match.candidates[0].scene, confidence)
        return Verdict("fallback", reason=_reason_for_doubt(match))

    def confidence(self, match: FuzzyMatch) -> float | None:
        """Return the probability that the best candidate is right, corrected on labelled traffic if there was any."""
        fitted = match.confidence
        return self.correction(fitted) if self.correction and fitted is not None else fitted

    def trusts_keywords(self, match: FuzzyMatch, keyword: KeywordScore) -> bool:
        """Return whether the keyword layer may decide a request that the fuzzy layer could not."""
        if keyword.scene is None:
            return False
        if self.keyword_score is not None:
            return keyword.score >= self.keyword_score
        if self.agreement is None:
            return False
        return _layers_agree(match, keyword) and (match.confidence or 0.0) >= self.agreement * self.cutoff

    def asks_llm(self, match: FuzzyMatch) -> bool:
        """Return whether the LLM may be asked about an undecided request."""
        if not match.candidates:
            return False
        return self.llm is None or (self.llm.decides and (match.confidence or 0.0) >= self.llm.floor)

    def judge_llm(self, match: FuzzyMatch, choice: LlmChoice) -> Verdict:
        """Route to the LLM's choice if it made one, and otherwise fall back."""
        if choice.scene:
            return Verdict("llm", choice.scene)
        if choice.tied:
            return Verdict("fallback", reason="ambiguous", detail="the LLM found several candidates equally good")
        return Verdict("fallback", reason="llm_none", detail="the LLM chose none of the candidates")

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
        if self.llm and self.llm.fingerprint == llm_fingerprint:
            return replace(self, fallback_rate=self.llm.fallback_rate)
        if self.llm is None and self.status != "certified":
            return self
        warning = f"the calibration did not measure this LLM and prompt, so the gate is only estimated. {RENEW}"
        return replace(self, status="estimated", llm=None, warning=warning)

    def _why_unsure(self, match: FuzzyMatch) -> Reason | None:
        """Return why the fuzzy layer may not decide, or None if it may."""
        if not match.candidates:
            return "low_confidence"
        if self.status != "fixed":
            return None if (match.confidence or 0.0) >= self.cutoff else _reason_for_doubt(match)
        best, runner_up, *_ = [*(candidate.confidence for candidate in match.candidates), 0.0]
        if best < self.cutoff:
            return "low_confidence"
        return "ambiguous" if best - runner_up < self.margin else None


def _reason_for_doubt(match: FuzzyMatch) -> Reason:
    """Return `ambiguous` if two scenes share most of the probability, and otherwise `low_confidence`."""
    best, runner_up, *_ = [*(candidate.confidence for candidate in match.candidates), 0.0, 0.0]
    return "ambiguous" if best + runner_up > 0.5 and runner_up > best / 2 else "low_confidence"


def _layers_agree(match: FuzzyMatch, keyword: KeywordScore) -> bool:
    return any(best.scene == keyword.scene for best in match.candidates[:1])
