"""A worker's view of the audit: the figures of the bundle in service, and tightening a gate that is over budget."""

import logging
import math
import time
from dataclasses import replace

from redis import Redis

from shunter.bundle.parts import Bundle, digest
from shunter.layers.gate import Gate, LlmPolicy
from shunter.messages import from_json, to_json
from shunter.router import GATE
from shunter.serving.logs import log
from shunter.settings import Settings
from shunter.transport.audit_labels import AuditLabels, BundleAudit, Tightening
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys


class LiveAudit:
    """Follows the audit's summary of the bundle in service."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._labels = AuditLabels(redis, Keys(settings.prefix, settings.catalog_name))
        self._registry = BundleRegistry(redis, Keys(settings.prefix, settings.catalog_name))
        self._may_tighten = settings.auto_tighten
        self._summary: BundleAudit | None = None

    def poll(self, bundle: Bundle, llm_fingerprint: str | None) -> None:
        """Read the bundle's summary. If it is over budget and the settings allow, publish a stricter copy of it."""
        self._summary = summary = self._labels.summary(bundle.version)
        # Only once for each bundle, so that a person can roll back to it or publish it again.
        if not (self._may_tighten and summary and summary.tightening) or self._labels.was_tightened(bundle.version):
            return
        checked = time.time()
        if self._registry.current() != bundle.version:
            return
        gate = tightened(from_json(Gate, bundle.parts[GATE], "gate"), summary.tightening, llm_fingerprint)
        parts = {**bundle.parts, GATE: to_json(gate)}
        stricter = Bundle({**bundle.digests, GATE: digest(parts[GATE])}, parts)
        # An offer gives way to anything that a person has published since `checked`.
        current = self._registry.offer(stricter, checked)
        self._labels.mark_tightened(bundle.version)
        if current == stricter.version != bundle.version:
            log(logging.WARNING, "gate_tightened", bundle=current, over_budget=bundle.version, cutoff=gate.cutoff)

    def summary(self, version: str) -> BundleAudit | None:
        """Return what the labels say about this bundle, if it has any."""
        summary = self._summary
        return summary if summary and summary.bundle == version and summary.labelled else None

    def gate_status(self, version: str, gate: Gate) -> str:
        """Return the gate's status. The audit can grant a certificate, and can withdraw one from calibration."""
        status = summary.status if (summary := self.summary(version)) else None
        if status == "over_budget" and gate.status == "certified":
            return "estimated"
        return "certified" if status == "certified" else gate.status


def tightened(gate: Gate, tightening: Tightening, llm_fingerprint: str | None) -> Gate:
    """Return the gate with a higher cut-off, no routing by keywords, and the LLM only if it kept to the budget."""
    cutoff = tightening.min_score
    if gate.correction and gate.correction.slope > 0 and 0 < cutoff < 1:
        # Decisions report the corrected probability, and the cut-off applies before the correction.
        log_odds = (math.log(cutoff / (1 - cutoff)) - gate.correction.shift) / gate.correction.slope
        cutoff = 1 / (1 + math.exp(min(-log_odds, 700)))
    llm = gate.llm and replace(gate.llm, fallback_rate=None)
    if llm_fingerprint and not tightening.keep_llm:
        llm = LlmPolicy(llm_fingerprint, decides=False)
    stricter = replace(gate, cutoff=max(gate.cutoff, round(cutoff, 6)), keyword_score=None, agreement=None, llm=llm)
    return replace(stricter, status="fixed" if gate.status == "fixed" else "estimated", fallback_rate=None)
