"""The gate: which layer may decide a request, and why none did."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from shunter.errors import LlmFailure
from shunter.verdicts import Opinion, Reading, Verdict

RENEW = "Run `shunter calibrate` on the catalogue to renew it from the saved traffic."
_FAILURE_REASONS = {"invalid": "llm_invalid", "deadline": "deadline"}


@dataclass(frozen=True, slots=True)
class LlmTrial:
    """What calibration found out about one model and prompt. It is not asked below the probability `floor`."""

    fingerprint: str
    decides: bool
    floor: float = 0.0
    fallback_rate: float | None = None


@dataclass(frozen=True, slots=True)
class Correction:
    """Turns a probability fitted on examples into one that holds on labelled traffic: a line through the log-odds."""

    slope: float
    shift: float

    def __call__(self, probability: float) -> float:
        right, wrong = math.pow(probability, self.slope) * math.exp(self.shift), math.pow(1 - probability, self.slope)
        return round(right / (right + wrong), 6)


@dataclass(frozen=True, slots=True)
class Gate:
    """The fuzzy layer decides from `cutoff` up: a similarity under a fixed gate, else a fitted probability.

    The keyword layer decides from `keyword_score` up, where labelled traffic chose one. With no such traffic it must
    name the fuzzy layer's best candidate, whose probability must reach the share `agreement` of `cutoff`.
    `warning` says why a saved calibration does not stand.
    """

    status: Literal["fixed", "estimated", "certified"]
    max_error: float
    cutoff: float
    margin: float = 0.0
    keyword_score: float | None = None
    agreement: float | None = None
    correction: Correction | None = None
    fallback_rate: float | None = None
    llm: LlmTrial | None = None
    warning: str | None = None

    def judge(self, reading: Reading) -> Verdict:
        if reading.hit:
            return Verdict("exact", reading.hit.scene, detail=reading.hit.rule)
        doubt = self._doubt(reading)
        if doubt is None:
            return Verdict("fuzzy", reading.match.candidates[0].scene, self.confidence(reading))
        if self._trusts_keywords(reading):
            return Verdict("keyword", reading.owner.scene)
        return Verdict("fallback", reason=doubt)

    def confidence(self, reading: Reading) -> float | None:
        """The probability that the fuzzy layer's best candidate is right."""
        fitted = reading.match.confidence
        return self.correction(fitted) if self.correction and fitted is not None else fitted

    def asks_llm(self, reading: Reading) -> bool:
        if not reading.match.candidates:
            return False
        return self.llm is None or (self.llm.decides and (reading.match.confidence or 0.0) >= self.llm.floor)

    def judge_opinion(self, reading: Reading, opinion: Opinion) -> Verdict:
        if any(candidate.scene == opinion.scene for candidate in reading.match.candidates):
            return Verdict("llm", opinion.scene)
        if opinion.tied:
            return Verdict("fallback", reason="ambiguous", detail="the LLM found several candidates equally good")
        return Verdict("fallback", reason="llm_none", detail="the LLM chose none of the candidates")

    def judge_failure(self, reading: Reading, failure: LlmFailure) -> Verdict:
        """A calibrated gate gave keywords their turn before the call, and an outage does not widen its budget."""
        reason = _FAILURE_REASONS.get(failure.kind, "llm_unavailable")
        detail = f"{failure.kind}: {failure}"
        if self.status == "fixed" and _layers_agree(reading):
            return Verdict("keyword", reading.owner.scene, reason=reason, detail=detail)
        return Verdict("fallback", reason=reason, detail=detail)

    def serving(self, llm_fingerprint: str | None) -> "Gate":
        """What stands with this LLM and prompt. Calibration always checks the cheap layers alone too, for outages."""
        if llm_fingerprint is None:
            return self
        if self.llm and self.llm.fingerprint == llm_fingerprint:
            return replace(self, fallback_rate=self.llm.fallback_rate)
        if self.llm is None and self.status != "certified":
            return self
        warning = f"the calibration did not measure this LLM and prompt, so the gate is only estimated. {RENEW}"
        return replace(self, status="estimated", llm=None, warning=warning)

    def _doubt(self, reading: Reading) -> str | None:
        """Why the fuzzy layer may not decide."""
        if not reading.match.candidates:
            return "low_confidence"
        best, runner_up, *_ = [*(candidate.confidence for candidate in reading.match.candidates), 0.0]
        if self.status != "fixed":
            if (reading.match.confidence or 0.0) >= self.cutoff:
                return None
            return "ambiguous" if best + runner_up > 0.5 and runner_up > best / 2 else "low_confidence"
        if best < self.cutoff:
            return "low_confidence"
        return "ambiguous" if best - runner_up < self.margin else None

    def _trusts_keywords(self, reading: Reading) -> bool:
        if reading.owner.scene is None:
            return False
        if self.keyword_score is not None:
            return reading.owner.score >= self.keyword_score
        if self.agreement is None:
            return False
        return _layers_agree(reading) and (reading.match.confidence or 0.0) >= self.agreement * self.cutoff


def _layers_agree(reading: Reading) -> bool:
    return any(best.scene == reading.owner.scene for best in reading.match.candidates[:1])
