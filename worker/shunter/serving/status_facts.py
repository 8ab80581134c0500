"""A deployment's status in words. `shunter status` prints these facts, and the console's Health tab shows them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from shunter.layers.tightening import Tightening
from shunter.serving.status import CatalogStatus, DeploymentStatus
from shunter.text import counted
from shunter.transport.audit_labels import BundleAudit
from shunter.transport.failed_messages import failed_key
from shunter.transport.fleet import Heartbeat
from shunter.transport.learning_record import LearningStatus, Round

_QUEUES_SHOWN = 10
# No round of learning takes this long, even one that trains a student.
_LONGEST_ROUND_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Fact:
    """One line of the status.

    Attributes:
        name: What it is about.
        value: The figure, or a short sentence.
        hint: The command that tells more, if there is something to do.
        details: The parts of the figure, each with its name.
    """

    name: str
    value: str
    hint: str | None = None
    details: tuple[tuple[str, str], ...] = ()


def catalog_facts(catalog: CatalogStatus | DeploymentStatus) -> Iterator[Fact]:
    """Yield the facts about one catalogue. Those of a deployment are its unnamed catalogue's."""
    yield Fact("Bundle", catalog.bundle or "none")
    yield Fact("Fallback rate", _fallback_rate(catalog.fallback_rate))
    measured = catalog.audit is not None and catalog.audit.error.rate is not None
    yield Fact("Live error", _live_error(catalog.audit), None if measured else "see `shunter audit`")
    if catalog.tightened or catalog.gate_changes:
        changes = tuple((_in_utc(one.time), _tightening_line(one.tightening)) for one in catalog.gate_changes)
        yield Fact("Gate", catalog.tightened or "not tightened", details=changes)
    if catalog.learning:
        yield _learning(catalog.learning)


def round_line(done: Round) -> str:
    """Return what a round of learning did, with the LLM's share before it."""
    if done.llm_share is None:
        return done.summary
    return f"The LLM's share was {done.llm_share:.0%}. {done.summary}"


def deployment_facts(status: DeploymentStatus) -> Iterator[Fact]:
    """Yield the facts about what all catalogues share."""
    levels = status.levels
    age = f", oldest {levels.backlog_age:.1f} s" if levels.backlog else ""
    yield Fact("Backlog", f"{levels.backlog:,}{age}")
    if status.awaiting_approval:
        plans = f"{levels.running_plans:,}, {status.awaiting_approval:,} awaiting approval"
        yield Fact("Running plans", plans, "see `shunter plans`")
    else:
        yield Fact("Running plans", f"{levels.running_plans:,}")
    yield Fact("Dead letters", f"{levels.dead_letters:,}")
    queues = tuple((queue, f"{depth:,}") for queue, depth in status.queues.items())
    left_out = f" on {len(queues):,} queues; the longest" if len(queues) > _QUEUES_SHOWN else ""
    yield Fact("Agents' queues", f"{sum(status.queues.values()):,} waiting{left_out}", details=queues[:_QUEUES_SHOWN])
    if status.failed:
        failed = tuple((failed_key(queue), f"{count:,}") for queue, count in status.failed.items())
        hint = "to try them again, `shunter dead replay --queue QUEUE`"
        yield Fact("Failed", f"{sum(status.failed.values()):,}", hint, failed)
    if status.catalogs:
        catalogs = tuple((name, _catalog_line(one)) for name, one in status.catalogs.items())
        yield Fact("Catalogues", f"{len(catalogs):,} with a name", details=catalogs)
    workers = tuple((worker.name, _worker_line(worker)) for worker in status.workers)
    yield Fact("Workers", str(len(workers)), details=workers)


def _learning(status: LearningStatus) -> Fact:
    last = status.rounds[-1]
    figures = [counted(sum(status.outcomes.values()), "round"), f"{status.outcomes.get('published', 0):,} published"]
    shares = [done.llm_share for done in status.rounds if done.llm_share is not None]
    if shares:
        figures.append(f"the LLM's share is {shares[-1]:.0%}")
    has_stopped = time.time() - last.time > status.every + _LONGEST_ROUND_SECONDS
    if has_stopped:
        figures.append("stopped")
    rounds = tuple((_in_utc(done.time), round_line(done)) for done in reversed(status.rounds))
    return Fact("Learning", ", ".join(figures), "run `shunter learn --follow`" if has_stopped else None, rounds)


def _tightening_line(tightening: Tightening) -> str:
    causes = {
        "unlike traffic": tightening.unlike_traffic,
        "an LLM that guesses": tightening.llm_guesses,
        "a broken budget": tightening.least_confidence or tightening.least_by_scene,
    }
    found = [cause for cause, holds in causes.items() if holds]
    return f"Tightened for {' and '.join(found)}." if found else "Back to its usual setting."


def _in_utc(moment: float) -> str:
    return time.strftime("%m-%d %H:%M:%S UTC", time.gmtime(moment))


def _catalog_line(catalog: CatalogStatus) -> str:
    bundle, *others = catalog_facts(catalog)
    figures = (f"{fact.name.lower()} {fact.value}" for fact in others)
    return ", ".join([f"bundle {bundle.value} on {counted(catalog.workers, 'worker')}", *figures])


def _worker_line(worker: Heartbeat) -> str:
    health = worker.trouble or ("shadowing" if worker.shadow else "ready")
    bundle = f", bundle {worker.bundle}, {worker.gate} gate" if worker.bundle else ""
    return f"{health}{bundle}, metrics on {worker.metrics_port}"


def _fallback_rate(rate: float | None) -> str:
    return "no recent decisions" if rate is None else f"{rate:.1%}"


def _live_error(audit: BundleAudit | None) -> str:
    if audit is None or audit.error.rate is None:
        return "not measured"
    error = audit.error
    return f"{error.rate:.1%} ({error.low:.1%} to {error.high:.1%}), {audit.status.replace('_', ' ')}"
