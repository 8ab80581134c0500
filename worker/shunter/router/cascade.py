"""The cascade: the layers in their order, and the `Router` that takes requests through them."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog
from shunter.encoders.runtime import shared_encoder
from shunter.errors import InvalidMessage
from shunter.layers.clarify.choice import ChoiceLayer
from shunter.layers.clarify.question import QuestionLayer
from shunter.layers.context.conversation import HOLD_SECONDS, check_conversation, check_hold
from shunter.layers.context.layer import ContextLayer
from shunter.layers.exact import ExactLayer
from shunter.layers.findings import SlowWork
from shunter.layers.fuzzy.layer import CACHE_SIZE, FuzzyLayer
from shunter.layers.fuzzy.matcher import FuzzyMatcher
from shunter.layers.gate import Gate
from shunter.layers.keyword.layer import KeywordLayer
from shunter.layers.llm.layer import LlmLayer
from shunter.layers.llm.scene_choice import llm_fingerprint
from shunter.layers.protocol import Layer, RunOptions, Stopwatch, continue_layers, run_layers
from shunter.layers.read import ReadLayer
from shunter.layers.refusal.layer import RefusalLayer
from shunter.layers.refusal.stances import Stances
from shunter.layers.reread import RereadLayer
from shunter.layers.rules import RulesLayer
from shunter.layers.split.layer import SplitLayer
from shunter.layers.topology import TopologyLayer
from shunter.llm.chat import Chat
from shunter.messages import Decision, Request, TopologyName, from_json
from shunter.migrations.bundle import upgrade_bundle
from shunter.plugins import load_plugin
from shunter.router.decision import build_decision
from shunter.router.local_conversations import LocalConversations
from shunter.router.turns import TurnRouter, run_in_order, split_at_context
from shunter.settings import CONVERSATION_TTL
from shunter.topology.chooser import TopologyChooser

# The names of two parts of a bundle.
CATALOG, GATE = "catalog.json", "gate.json"


def build_layers(bundle: Bundle, catalog: Catalog, chat: Chat | None, cache_size: int = CACHE_SIZE) -> list[Layer]:
    """Return the layers in the order in which they run. The fuzzy layer caches `cache_size` texts."""
    encoder = shared_encoder(bundle)
    matcher = FuzzyMatcher(bundle.parts, encoder)
    layers: list[Layer] = []

    def add(place: str, layer: Layer | None) -> None:
        """Add the catalogue's own layers that go before `place`, and then the built-in one if it is in use."""
        plugins = (entry.name for entry in catalog.config.layers if entry.before == place)
        layers.extend(load_plugin("shunter.layers", name)(catalog) for name in plugins)
        layers.extend([layer] if layer else [])

    exact = ExactLayer(catalog)
    fuzzy = FuzzyLayer(matcher, encoder, cache_size)
    add("read", ReadLayer(matcher.fits, catalog.config.route_automatic, (exact, fuzzy)))
    add("rules", RulesLayer(catalog) if catalog.config.rules or any(s.is_conditional for s in catalog.scenes) else None)
    add("exact", exact)
    add("fuzzy", fuzzy)
    add("reread", RereadLayer((exact, fuzzy), catalog, matcher.fits))
    add("choice", ChoiceLayer(catalog, bundle.parts, encoder) if catalog.config.clarify else None)
    add("context", ContextLayer(catalog.by_name, fuzzy))
    add("keyword", KeywordLayer(catalog))
    add("split", SplitLayer(earlier_layers=tuple(layers)) if catalog.config.split else None)
    stances = Stances(bundle.parts, catalog, encoder)
    add("refusal", RefusalLayer(tuple(layers), matcher.nearest_example, stances, chat, catalog.redactor))
    add("llm", LlmLayer(catalog, chat) if chat else None)
    add("question", QuestionLayer(catalog, catalog.config.clarify) if catalog.config.clarify else None)
    add("topology", TopologyLayer(TopologyChooser(bundle.parts, catalog, encoder), catalog, chat))
    return layers


def load_gate(bundle: Bundle, chat: Chat | None) -> Gate:
    """Return the bundle's gate as it applies with this LLM."""
    return from_json(Gate, bundle.parts[GATE], "gate").with_llm(llm_fingerprint(chat))


class Router:
    """Decides requests in this process with one bundle. Get one from `load_router`. Threads may share it.

    Args:
        bundle: The compiled catalogue.
        chat: The LLM for unsure requests, or None to let them fall back.
        stopwatch: Is called with a layer's name and the seconds that it spent on a batch.
        conversation_ttl: The seconds of quiet after which a conversation is forgotten.

    Attributes:
        version: The bundle's version, which decisions give as `catalog`.
        catalog: The catalogue that the bundle was compiled from.
        gate: The gate in force, with its `status`, `max_error` and any `warning`.
        published_gate: The bundle's own gate. Workers may put a tighter one in force.
        llm_fingerprint: A hash of the LLM's model and prompt, or None without an LLM.
        layers: The layers in the order in which they run.
        turns: Decides turns for a worker, which keeps conversations in Redis.
    """

    def __init__(
        self,
        bundle: Bundle,
        chat: Chat | None = None,
        *,
        stopwatch: Stopwatch | None = None,
        conversation_ttl: float = CONVERSATION_TTL,
    ) -> None:
        bundle = Bundle(bundle.digests, upgrade_bundle(bundle.parts))
        self.version = bundle.version
        self.catalog = from_json(Catalog, bundle.parts[CATALOG], "catalogue")
        self.published_gate = load_gate(bundle, chat)
        self.llm_fingerprint = llm_fingerprint(chat)
        self.layers = build_layers(bundle, self.catalog, chat)
        self._stopwatch = stopwatch
        self._conversations = LocalConversations(conversation_ttl)
        self.use_gate(self.published_gate)

    def route(
        self,
        text: str,
        repo: str | None = None,
        *,
        conversation: str | None = None,
        subject: str | None = None,
        meta: Any = None,
        topology: TopologyName | None = None,
        max_topology: TopologyName | None = None,
    ) -> Decision:
        """Decide one request. Nothing is delivered.

        Args:
            text: The request.
            repo: The repository that it is about: a name under the catalogue's `repos`.
            conversation: The id of the conversation that it is a turn of. The router remembers the earlier turns.
            subject: The subject of an e-mail, or the title of a ticket.
            meta: Any JSON, which the decision carries.
            topology: The topology to start with, instead of the one that Shunter would choose.
            max_topology: The largest topology that it may start with or escalate to.

        Returns:
            The decision, with the `id` "1". If it has a `question`, show that to the user and keep the decision.
            Deliver it only if the next turn's decision has no `clarification`, or when the question expires.

        Raises:
            InvalidMessage: The catalogue has no such repository.
        """
        self.check_repo(repo)
        request = Request(
            "1",
            text,
            repo,
            meta={} if meta is None else meta,
            conversation=conversation,
            subject=subject,
            topology=topology,
            max_topology=max_topology,
            wants_answer=bool(conversation and self.catalog.config.clarify),
        )
        return self.decide([request])[0]

    def route_many(self, texts: Sequence[str], repo: str | None = None) -> list[Decision]:
        """Decide several requests. That is faster than calling `route` for each, and gives the same decisions.

        Args:
            texts: The requests.
            repo: The repository that they are all about.

        Returns:
            A decision for each text. Its `id` is the text's position, from 1.

        Raises:
            InvalidMessage: The catalogue has no such repository.
        """
        self.check_repo(repo)
        return self.decide([Request(str(number), text, repo) for number, text in enumerate(texts, 1)])

    def decide(
        self, requests: Sequence[Request], deadline: float | None = None, *, replies: Sequence[str | None] = ()
    ) -> list[Decision]:
        """Decide requests that carry their own `id`, `meta`, `budget` or `conversation`.

        Args:
            requests: The requests. The turns of a conversation are decided in this order.
            deadline: The `time.time()` after which the LLM is no longer asked. By default each call gets 30 seconds.
            replies: To replay recorded conversations, what the agent answered to each request, or None.

        Returns:
            A decision for each request.

        Raises:
            InvalidMessage: A request names a repository that the catalogue does not have.
        """
        started = time.perf_counter()
        options = RunOptions(self.gate, deadline, stopwatch=self._stopwatch)
        build = partial(build_decision, catalog=self.catalog, version=self.version, started=started)
        if names := {check_conversation(request.conversation) for request in requests if request.conversation}:
            reading, deciding = split_at_context(self.layers)
            states, conversations = run_layers(reading, requests, options), self._conversations.load(names)
            run_in_order(
                states,
                conversations,
                lambda some: continue_layers(deciding, some, options),
                replies,
                self.catalog.redactor,
                build,
            )
            self._conversations.save(conversations)
        else:
            states = run_layers(self.layers, requests, options)
        return list(map(build, states))

    def reply(self, conversation: str, text: str) -> None:
        """Record what an agent answered to the last turn, as context for the next one.

        Args:
            conversation: The conversation's id.
            text: The answer. It replaces an earlier answer to the same turn.

        Raises:
            InvalidMessage: The id is empty or longer than 256 bytes.
        """
        self._conversations.reply(check_conversation(conversation), text)

    def hold(self, conversation: str, scene: str | None, seconds: float = HOLD_SECONDS) -> None:
        """Send every turn of a conversation to one scene, whatever it says, until `release` or the time limit.

        Args:
            conversation: The conversation's id.
            scene: The scene that waits for an answer, or None for the fallback queue.
            seconds: The time limit, at most a day.

        Raises:
            InvalidMessage: The id or the time limit is out of range, or the catalogue has no such scene.
        """
        if scene is not None and scene not in self.catalog.by_name:
            raise InvalidMessage(f"the catalogue has no scene {scene[:80]!r}")
        self._conversations.hold(check_conversation(conversation), scene or "", check_hold(seconds))

    def release(self, conversation: str) -> None:
        """End the hold on a conversation, if there is one. Its topic is still remembered.

        Args:
            conversation: The conversation's id.

        Raises:
            InvalidMessage: The id is empty or longer than 256 bytes.
        """
        self._conversations.hold(check_conversation(conversation), None, 0)

    def triage(self, requests: Sequence[Request]) -> list[Decision | SlowWork]:
        """Decide with the fast layers alone, as a worker's batch loop does. Conversations are not followed.

        Args:
            requests: The requests.

        Returns:
            For each request its decision or, if it needs a slow layer, the name of the task that runs that layer.
        """
        started = time.perf_counter()
        options = RunOptions(self.gate, defer_slow_layers=True, stopwatch=self._stopwatch)
        states = run_layers(self.layers, requests, options)
        return [state.deferred_to or build_decision(state, self.catalog, self.version, started) for state in states]

    def use_gate(self, gate: Gate) -> None:
        """Put a gate in force for the requests that are decided from now on.

        Args:
            gate: The gate, such as `published_gate.made_strict("unlike_traffic")`.
        """
        self.gate = gate
        self.turns = TurnRouter(self.layers, gate, self.catalog, self.version, self._stopwatch)

    def warm_up(self) -> None:
        """Run every layer but the LLM once, so that a broken bundle raises here and no request waits for a cache."""
        repos = [None, *self.catalog.config.repos]
        requests = [Request("warm-up", "is this bundle fit to serve?", repo) for repo in repos]
        for state in run_layers(self.layers, requests, RunOptions(self.gate, time.time(), require_encoder=True)):
            build_decision(state, self.catalog, self.version, time.perf_counter())
        next(layer for layer in self.layers if isinstance(layer, RefusalLayer)).warm_up()

    def check_repo(self, repo: str | None) -> None:
        """Check the `repo` of a request.

        Args:
            repo: A repository's name, or None.

        Raises:
            InvalidMessage: The catalogue has no such repository.
        """
        if repo is not None and repo not in self.catalog.config.repos:
            known = ", ".join(sorted(self.catalog.config.repos)) or "none; add it under `repos` in catalog.yaml"
            raise InvalidMessage(f"unknown repo {repo[:80]!r}; known: {known}")
