"""What publishing a catalogue would change for the workers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from redis import Redis

from shunter.bundle.cache import BundleCache
from shunter.catalog.model import Catalog
from shunter.messages import Decision
from shunter.router import Router
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.fleet import Fleet
from shunter.transport.keys import Keys

# Enough sampled requests to see a change in a few percent of the traffic, and few enough to route in seconds.
_REQUESTS_COMPARED = 300


@dataclass(frozen=True, slots=True)
class PublishPreview:
    """How the catalogue's bundle `id` differs from the bundle `live`.

    Args:
        id: The version of the new bundle.
        live: The version of the published one, if there is one.
        added: The scenes that are new.
        removed: The scenes that are gone.
        edited: The scenes that have changed.
        labels: How many labels set the old gate and the new.
        gate: The status of the old gate and of the new.
        warning: The new gate's warning.
        compared: How many sampled requests were routed by both, without the LLM.
        moves: Each pair of old and new scenes that differ, with its number of requests.
        unlearned: How many answers are not learned yet, and so would not go live.
        workers: How many workers are running.
    """

    id: str
    live: str | None
    added: list[str]
    removed: list[str]
    edited: list[str]
    labels: tuple[int, int]
    gate: tuple[str | None, str]
    warning: str | None
    compared: int
    moves: list[tuple[tuple[str | None, str | None], int]]
    unlearned: int
    workers: int


def preview_publishing(new: Router, unlearned: int, redis: Redis, settings: Settings) -> PublishPreview:
    """Compare a router, which must have no LLM, with the published bundle."""
    keys = Keys(settings.prefix, settings.catalog_name)
    registry = BundleRegistry(redis, keys)
    version = registry.current()
    old = Router(registry.fetch(version, BundleCache(settings.home / "bundles"))) if version else None
    pairs = []
    if old and version != new.version:
        rows = AuditSample(redis, settings).openings()[:_REQUESTS_COMPARED]
        requests = [row.request(str(number)) for number, row in enumerate(rows)]
        pairs = list(zip(_scenes(old.decide(requests)), _scenes(new.decide(requests)), strict=True))
    then = old.catalog.by_name if old else Catalog().by_name
    now = new.catalog.by_name
    return PublishPreview(
        id=new.version,
        live=version,
        added=[name for name in now if name not in then],
        removed=[name for name in then if name not in now],
        edited=[name for name, scene in now.items() if then.get(name, scene) != scene],
        labels=(old.gate.labelled_rows if old else 0, new.gate.labelled_rows),
        gate=(old.gate.status if old else None, new.gate.status),
        warning=new.gate.warning,
        compared=len(pairs),
        moves=Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(),
        unlearned=unlearned,
        workers=len(Fleet(redis, keys).workers()),
    )


def _scenes(decisions: Sequence[Decision]) -> list[str | None]:
    """Return where each request goes. The scenes of a split one are joined."""
    scenes = []
    for decision in decisions:
        scene = decision.scene
        if decision.layer == "composite" and decision.plan:
            scene = " + ".join(step.scene or "fallback" for step in decision.plan.steps)
        scenes.append(scene)
    return scenes
