"""Tightens the gate in service when the traffic, the LLM or the audit calls for it, in step with all other workers."""

import logging
from dataclasses import replace
from typing import Any

from redis import Redis, ResponseError

from shunter.layers.gate import Gate
from shunter.layers.tightening import Tightening, describe, highest, llm_guesses
from shunter.router import Router
from shunter.serving.logs import log
from shunter.serving.recent_traffic import recent_traffic
from shunter.serving.shift_watcher import ShiftWatcher
from shunter.settings import Settings
from shunter.transport.audit_labels import AuditLabels, BundleAudit
from shunter.transport.keys import Keys
from shunter.transport.tightening_store import StoredTightening, TighteningStore

# The share of requests that is held back is given once a worker has made this many decisions under the gate.
_FEWEST_DECISIONS = 50


class GateWatcher:
    """Adds this worker's findings to the catalogue's record in Redis, and puts that record into force.

    A worker reports a finding only when it changes its mind, so two workers that disagree do not take turns.

    Attributes:
        shift: Compares the catalogue's recent requests with the rows that its gate was set on.
    """

    def __init__(self, redis: Redis, settings: Settings) -> None:
        keys = Keys(settings.prefix, settings.catalog_name)
        self._name = settings.catalog_name
        self._may_tighten = settings.auto_tighten
        self._labels = AuditLabels(redis, keys)
        self._store = TighteningStore(redis, keys)
        self._audit: BundleAudit | None = None
        self._bundle: str | None = None
        self._reported: dict[str, bool] = {}
        self.shift = ShiftWatcher(redis, settings)

    def poll(self, router: Router) -> None:
        """Read the audit of the router's bundle, and tighten or loosen the router's gate."""
        self._audit = self._labels.summary(router.version)
        if not self._may_tighten:
            return
        basis = _basis(router.published_gate)
        stored = self._store.read(basis)
        if self._bundle != router.version:
            self._reported = {}
        elif stored is None:
            # Redis has lost its data, the sample included, so the measurements start afresh.
            recent_traffic.pop(self._name, None)
            self.shift.forget()
            self._reported = {}
        findings = self._findings(router)
        news = {name: found for name, found in findings.items() if self._reported.get(name) != found}
        record = _record_for(router, stored)
        record = replace(record, tightening=self._with_audit(record.tightening, news))
        self._put_in_force(router, record.tightening)
        if record != stored:
            has_effect = router.gate != router.published_gate
            try:
                self._store.note_change(record.tightening if has_effect else Tightening())
                self._store.write(basis, record)
            except ResponseError:
                return  # Redis is full, so the next poll tries again.
        self._bundle = router.version
        self._reported |= news

    def audit(self, router: Router) -> BundleAudit | None:
        """Return what people's labels say about the router's bundle, if it has any."""
        audit = self._audit
        return audit if audit and audit.bundle == router.version and audit.labelled else None

    def gate_status(self, router: Router) -> str:
        """Return the gate's status. The audit can grant a certificate, and can withdraw one from calibration."""
        audit = self.audit(router)
        if audit and audit.status == "certified":
            return "certified"
        if audit and audit.status == "over_budget" and router.gate.status == "certified":
            return "estimated"
        return router.gate.status

    def description(self, router: Router) -> str | None:
        """Return what to tell the operator if the gate is tightened: why, what that costs, and what would end it."""
        held_back = recent_traffic[self._name].held_back.copy()
        share = sum(held_back) / len(held_back) if len(held_back) >= _FEWEST_DECISIONS else None
        return describe(router.gate, share)

    def _findings(self, router: Router) -> dict[str, bool]:
        """Return those fields of a `Tightening` that this worker's measurements can tell."""
        agreements = recent_traffic[self._name].agreements.copy()
        found = {
            "unlike_traffic": self.shift.is_unlike(router),
            "llm_guesses": llm_guesses(agreements, len(router.catalog.scenes)),
        }
        return {name: value for name, value in found.items() if value is not None}

    def _with_audit(self, tightening: Tightening, news: dict[str, bool]) -> Tightening:
        """Return the tightening with the news and the audit's findings.

        The audit never loosens: later labels are of the tightened gate's routes, and say nothing of the others.
        """
        audit = self._audit
        by_scene = {name: scene.least_confidence for name, scene in audit.scenes_over_budget.items()} if audit else {}
        return Tightening(
            unlike_traffic=news.get("unlike_traffic", tightening.unlike_traffic),
            llm_guesses=news.get("llm_guesses", tightening.llm_guesses),
            least_confidence=max(tightening.least_confidence, audit.least_confidence if audit else 0.0),
            least_by_scene=highest(tightening.least_by_scene, by_scene),
        )

    def _put_in_force(self, router: Router, tightening: Tightening) -> None:
        gate = tightening.apply(router.published_gate)
        if gate == router.gate:
            return
        router.use_gate(gate)
        recent_traffic[self._name].held_back.clear()
        about: dict[str, Any] = {"catalog": self._name, "bundle": router.version, "cutoff": gate.cutoff}
        if gate == router.published_gate:
            log(logging.INFO, "gate_loosened", **about)
        else:
            log(logging.WARNING, "gate_tightened", **about, why=describe(gate))


def gate_in_service(redis: Redis, keys: Keys, router: Router) -> Gate:
    """Return the gate that workers would put in force for a router, given what they have found out so far."""
    stored = TighteningStore(redis, keys).read(_basis(router.published_gate))
    return _record_for(router, stored).tightening.apply(router.published_gate)


def _record_for(router: Router, stored: StoredTightening | None) -> StoredTightening:
    """Return the record for a router, with those of the stored findings that are about it."""
    found = Tightening()
    llm = router.llm_fingerprint
    if stored:
        # A worker that has no LLM leaves the others' finding as it is.
        llm = llm or stored.llm
        found = replace(stored.tightening, llm_guesses=stored.tightening.llm_guesses and stored.llm == llm)
        if stored.bundle != router.version:
            found = replace(found, least_confidence=0.0, least_by_scene={})
    return StoredTightening(tightening=found, bundle=router.version, llm=llm)


def _basis(gate: Gate) -> str:
    """Name what a gate was set on."""
    if gate.labelled_rows:
        return f"labels-{gate.labelled_rows}"
    return gate.strict or ("calibration" if gate.correction else "examples")
