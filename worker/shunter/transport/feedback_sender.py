"""Checks a producer's feedback on a decision, and puts it on the result stream for a worker to act on."""

from dataclasses import replace
from typing import Any

from redis import Redis

from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.errors import InvalidMessage, UnknownRequest
from shunter.messages import Decision, Result, from_json
from shunter.plans.attempts import plan_id, request_id
from shunter.plans.misrouted import as_decision, misrouted_step
from shunter.text import quoted, suggest
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from shunter.transport.plan_store import load_plan
from shunter.transport.wire import result_fields


def latest_decision(redis: Redis, keys: Keys, request: str) -> Decision | None:
    """Return the decision that is stored for a request, which is the latest if it has been rerouted."""
    stored: Any = redis.get(keys.outcome(request))
    return from_json(Decision, stored, "decision") if stored else None


class FeedbackSender:
    """Sends feedback. It keeps the scene names of each catalogue, to refuse a misspelt one at once."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._scenes: dict[str | None, tuple[str, list[str]]] = {}

    def send(self, id: str, scene: str | None, kept: Decision | None = None) -> None:
        """Send feedback on a request or a delivery. Raises UnknownRequest or InvalidMessage.

        `kept` is the caller's copy of the decision, which is used if Redis no longer has one.
        """
        wrong = self._current_decision(Result(id, "feedback", scene=scene)) or _from_copy(id, kept)
        if scene not in (None, OUT_OF_SCOPE) and scene not in (names := self._scene_names(wrong.catalog_name)):
            raise InvalidMessage(f"there is no scene {quoted(str(scene))}; {suggest(str(scene), names)}")
        self._redis.xadd(self._keys.results, result_fields(Result(id, "feedback", scene=scene, decision=wrong)))

    def _current_decision(self, feedback: Result) -> Decision | None:
        id = feedback.delivery_id
        decision = latest_decision(self._redis, self._keys, request_id(id))
        if decision and not decision.plan and not plan_id(id):
            return decision
        stored = load_plan(self._redis, self._keys, request_id(id))
        if stored and (state := misrouted_step(stored[0], feedback)):
            return as_decision(stored[0], state)
        return None

    def _scene_names(self, catalog: str | None) -> list[str]:
        registry = BundleRegistry(self._redis, Keys(self._keys.prefix, catalog))
        known, names = self._scenes.get(catalog, (None, []))
        if (version := registry.current()) is None:
            registry.require_published()
        elif version != known:
            names = list(registry.catalog(version).by_name)
            self._scenes[catalog] = version, names
        return names


def _from_copy(id: str, kept: Decision | None) -> Decision:
    """Return a decision that the caller kept as one that can be rerouted, which is without its expired plan."""
    if kept is None:
        raise UnknownRequest(
            f"no decision is kept for {id!r}: it is not made yet, or is past SHUNTER_DECISION_TTL. For an older "
            "request, give the whole decision instead of its id, or teach the router with `correct`"
        )
    if kept.layer == "composite":
        raise InvalidMessage(f"{kept.id!r} has several parts; give the message of the one that was misrouted")
    # The text of a topology's step holds its instructions too.
    text = (kept.topology and kept.original_text) or kept.text
    return replace(kept, text=text, plan=None, step=None)
