"""The producer's side: submit requests and wait for what becomes of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self
from uuid import uuid4

from shunter.answer_stream import AnswerStream
from shunter.errors import ShunterError, UnknownRequest
from shunter.layers.context.conversation import HOLD_SECONDS
from shunter.messages import (
    Answer,
    Budget,
    Decision,
    EarlierTurn,
    Limits,
    Priority,
    Request,
    TopologyName,
    from_json,
    to_json,
)
from shunter.plans.attempts import request_id
from shunter.plans.state import PlanRun
from shunter.settings import check_catalog_name, load_settings
from shunter.tracing import current_traceparent
from shunter.transport.blocking_waits import BlockingWaits
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.conversation_store import ConversationStore
from shunter.transport.feedback_sender import FeedbackSender, latest_decision
from shunter.transport.history import History
from shunter.transport.keys import Keys
from shunter.transport.outcomes import record_outcome
from shunter.transport.plan_control import PlanControl
from shunter.transport.plan_store import unfinished_plans, with_artifacts
from shunter.transport.request_lookup import RequestLookup, check_catalog
from shunter.transport.submit import Submitter
from shunter.transport.traffic_sample import TrafficSample

# How long a reader waits for a whole answer by default.
ANSWER_SECONDS = 120


class Client:
    """Submits requests to the workers and waits for what becomes of them. It loads no model, and threads may share it.

    Every method can also raise redis-py's own errors, if the connection fails.

    Args:
        redis_url: The Redis server. Default: `SHUNTER_REDIS_URL`.
        prefix: The start of the router's keys. Default: `SHUNTER_PREFIX`.
        max_backlog: Refuse requests when this many wait; 0 is no limit. Default: `SHUNTER_MAX_BACKLOG`.

    Raises:
        ShunterError: An argument or a `SHUNTER_*` variable is not valid.
    """

    def __init__(self, redis_url: str | None = None, *, prefix: str | None = None, max_backlog: int | None = None):
        settings = load_settings(redis_url=redis_url, prefix=prefix, max_backlog=max_backlog)
        self._redis: Any = connect(settings)
        self._keys = Keys(settings.prefix)
        self._submitter = Submitter(self._redis, settings)
        self._settings = settings
        self._control = PlanControl(self._redis, settings)
        self._feedback = FeedbackSender(self._redis, self._keys)
        self._waits = BlockingWaits(settings)
        self._lookup = RequestLookup(self._redis, self._keys, self._waits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to Redis. Leaving a `with` block does the same."""
        self._redis.close()
        self._waits.close()

    def submit(
        self,
        text: str,
        *,
        id: str | None = None,
        repo: str | None = None,
        budget: Limits | Mapping[str, float] | None = None,
        meta: Any = None,
        conversation: str | None = None,
        subject: str | None = None,
        priority: Priority | None = None,
        topology: TopologyName | None = None,
        max_topology: TopologyName | None = None,
        catalog: str | None = None,
        wants_answer: bool = False,
        earlier_turns: Sequence[EarlierTurn] = (),
        traceparent: str | None = None,
    ) -> str:
        """Queue a request. Submitting the same request under the same id again is harmless.

        Args:
            text: The request in natural language, or a whole mail of up to 20 MiB with its attachments.
            id: The idempotency key. Default: a random one.
            repo: The repository that it is about: a name under the catalogue's `repos`.
            budget: Limits on its plan, such as `{"tokens": 20000}`.
            meta: Any JSON, to hand through to the agent.
            conversation: The id of the conversation that it is a turn of.
            subject: The subject of an e-mail, or the title of a ticket.
            priority: `high` lets it pass a backlog.
            topology: The topology to start with, instead of the one that Shunter would choose.
            max_topology: The largest topology that it may start with or escalate to.
            catalog: The name of the catalogue that decides it. Default: the one that was published without a name.
            wants_answer: Whether to keep the agent's reply, for `follow`. `ask` and `stream` set it.
            earlier_turns: The conversation so far, oldest first. It is used only if Shunter remembers no turn of it.
            traceparent: The span that sends it, as W3C Trace Context writes it. Default: the current span.

        Returns:
            The request's id.

        Raises:
            InvalidMessage: A field is blank, malformed or too large.
            BacklogFull: The backlog has reached its limit.
        """
        limits: Any = dict(budget) if isinstance(budget, Mapping) else budget
        request = Request(
            id or "", text, repo, limits, meta, conversation, subject, priority, topology, max_topology, catalog
        )
        request = replace(
            request, wants_answer=wants_answer, earlier_turns=tuple(earlier_turns), traceparent=traceparent
        )
        return self.submit_many([request])[0]

    def submit_many(self, requests: Iterable[str | Request]) -> list[str]:
        """Queue several requests. If one is invalid, or the backlog has no room for all, none is queued.

        Args:
            requests: Texts or `Request`s.

        Returns:
            Their ids, in order.

        Raises:
            InvalidMessage: A field is blank, malformed or too large.
            BacklogFull: The backlog has no room for them.
        """
        batch = request_list(requests)
        self._lookup.remember(batch, self._submitter.submit(batch))
        return [request.id for request in batch]

    def ask(self, text: str, *, timeout: float = ANSWER_SECONDS, **fields: Any) -> Answer:
        """Submit a request and wait for its agent's reply. Asking again under the same id gives the same answer.

        Args:
            text: The request in natural language.
            timeout: The most seconds to wait for the whole answer.
            **fields: Any other arguments of `submit`, such as `conversation`.

        Returns:
            The answer's `text`, which is empty if the agent gave no reply, and the `decision`.

        Raises:
            AnswerFailed: The agent failed, no agent took the request, or its plan failed or was cancelled.
            WaitTimeout: The answer is not whole yet. The request still stands.
            DeadLettered: The request could not be decided or delivered.
            UnknownRequest: The id was used before, and no answer is kept for it.
            InvalidMessage: A field is blank, malformed or too large.
            BacklogFull: The backlog has reached its limit.
        """
        return self.stream(text, timeout=timeout, **fields).answer()

    def stream(self, text: str, *, timeout: float = ANSWER_SECONDS, **fields: Any) -> AnswerStream:
        """Submit a request, and read its answer piece by piece. It and the iteration raise what `ask` does.

        Args:
            text: The request in natural language.
            timeout: The most seconds to wait for the whole answer.
            **fields: Any other arguments of `submit`.

        Returns:
            The pieces of the answer: strings, and a `Restart` where those so far must be discarded.
        """
        [id] = self.submit_many([asking(text, **fields)])
        return self.follow(id, timeout=timeout, catalog=fields.get("catalog"))

    def follow(
        self,
        id: str,
        *,
        after: str | None = None,
        timeout: float = ANSWER_SECONDS,
        catalog: str | None = None,
    ) -> AnswerStream:
        """Read the answer to a request that was submitted with `wants_answer`, from any process.

        Args:
            id: The request's id.
            after: The `position` of an earlier stream, to go on from there.
            timeout: The most seconds to wait for the whole answer.
            catalog: The name of the catalogue that the id was sent to. Default: the unnamed one.

        Returns:
            The pieces of the answer, as `stream` gives them.
        """
        return AnswerStream(self._lookup.answer_reader(id, catalog, after), timeout, self._waits)

    def wait(self, id: str, timeout: float = 60, *, catalog: str | None = None) -> Decision:
        """Wait for a request's decision.

        Args:
            id: The request's id.
            timeout: The most seconds to wait.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Returns:
            The decision.

        Raises:
            WaitTimeout: There is no decision yet. The request still stands.
            DeadLettered: The request could not be decided or delivered.
            ShunterError: The decision is older than `SHUNTER_DECISION_TTL`.
        """
        return self._lookup.wait(self._lookup.for_decision(id, catalog), timeout)

    def wait_plan(self, id: str, timeout: float = 600, *, catalog: str | None = None) -> PlanRun:
        """Wait for a request's plan to end.

        Args:
            id: The request's id.
            timeout: The most seconds to wait.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Returns:
            The plan, with its `status`, `cause`, `spent` and `steps`.

        Raises:
            WaitTimeout: The plan has not ended yet.
            DeadLettered: The request could not be decided or delivered.
            UnknownRequest: The plan ended more than `SHUNTER_PLAN_TTL` ago. The message says how, if that is known.
            ShunterError: The request has no plan.
        """
        return self._lookup.wait(self._lookup.for_plan(id, catalog), timeout)

    def decision(self, id: str, *, catalog: str | None = None) -> Decision | None:
        """Look up a request's decision without waiting.

        Args:
            id: The request's id.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Returns:
            The decision, or None if there is none yet.

        Raises:
            DeadLettered: The request could not be decided or delivered.
            ShunterError: The decision is older than `SHUNTER_DECISION_TTL`.
        """
        return self._lookup.decision(id, catalog)

    def plan(self, id: str, *, catalog: str | None = None) -> PlanRun | None:
        """Look up a request's plan without waiting.

        Args:
            id: The request's id.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Returns:
            The plan as it stands, or None if the request has none or it has expired.
        """
        run = self._lookup.own_plan(id, catalog)
        return with_artifacts(self._redis, self._keys, run) if run else None

    def plans(self, limit: int = 100) -> list[PlanRun]:
        """List the plans that are running or await approval.

        Args:
            limit: The most to list. Those that await approval come first.

        Returns:
            The plans as they stand. Large artifacts have no `content` here; `plan` gives it.
        """
        return unfinished_plans(self._redis, self._keys, limit) if limit > 0 else []

    def cancel(self, id: str, *, catalog: str | None = None) -> PlanRun:
        """Stop a plan. Queued steps are skipped, and a running agent learns of it at its next `progress` or `spend`.

        Args:
            id: The request's id. If this client has just submitted it, the call waits briefly for its plan.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Returns:
            The plan, with the status `cancelled`. Cancelling it again is harmless.

        Raises:
            UnknownRequest: The request has no plan.
            ShunterError: The plan has already ended in another way.
        """
        self._lookup.await_own_request(id, catalog)
        return self._control.cancel(id)

    def approve(
        self, id: str, budget: Budget | Limits | Mapping[str, float] | None = None, *, catalog: str | None = None
    ) -> PlanRun:
        """Let a plan, or its escalation, that is above the catalogue's `approve_above` go ahead.

        Args:
            id: The request's id. If this client has just submitted it, the call waits briefly for its plan.
            budget: The most that you approve, such as `{"tokens": 100000}` or the `committed` of the plan that you
                looked at. Only a plan's first approval may leave it out.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Returns:
            The plan. A worker sends its first steps within a second.

        Raises:
            UnknownRequest: The request has no plan.
            ShunterError: The plan is not awaiting approval, or asks for more than `budget`.
        """
        amounts = dict(budget) if isinstance(budget, Mapping) else budget
        limits = None if budget is None else from_json(Limits, to_json(amounts), "budget")
        self._lookup.await_own_request(id, catalog)
        return self._control.approve(id, limits)

    def feedback(self, id: str | Decision, scene: str | None = None, *, catalog: str | None = None) -> None:
        """Say that a request went to the wrong scene. A worker delivers it again, and keeps it for `shunter learn`.

        A request is rerouted at most twice, and then goes to the fallback queue. Naming the scene that has the request
        only confirms it.

        Args:
            id: The request's id or, for one part of a composite request, that part's `delivery_id`. A
                `Decision` that you kept works too, and also after `SHUNTER_DECISION_TTL`.
            scene: The right scene, or `"none"` if no scene is right. With None, the request is routed again without
                the scenes that have had it.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Raises:
            UnknownRequest: The request is not decided yet, or neither its decision nor its plan is still stored.
            InvalidMessage: The catalogue has no such scene, or `id` is that of a whole composite request.
        """
        if isinstance(id, Decision):
            check_catalog(id, catalog)
            self._lookup.require_catalog(id.id, id.catalog_name or "")
            self._feedback.send(id.delivery_id, scene, kept=id)
        else:
            self._lookup.await_own_request(request_id(id), catalog)
            self._feedback.send(id, scene)

    def correct(self, text: str, scene: str | None, *, catalog: str | None = None) -> None:
        """Say which scene should have had a text. It changes nothing until `shunter learn` takes it in.

        Args:
            text: The request, of up to 2,000 characters.
            scene: The right scene, or None if the request is out of scope.
            catalog: The name of the scene's catalogue. Default: the unnamed one.

        Raises:
            InvalidMessage: The text or the scene is blank or too long, or no catalogue has that name.
            BacklogFull: Too many corrections are waiting for `shunter learn`.
        """
        settings = self._settings.for_catalog(catalog)
        if catalog:
            BundleRegistry(self._redis, Keys(settings.prefix, catalog)).require_published()
        TrafficSample(self._redis, settings).correct(text, scene)

    def reply(self, conversation: str, text: str, *, catalog: str | None = None) -> None:
        """Record what an agent answered to the last turn, as context for the next one. Nothing is sent to the user.

        Args:
            conversation: The conversation's id.
            text: The answer. It replaces an earlier answer to the same turn.
            catalog: The name of the conversation's catalogue. Default: the unnamed one.

        Raises:
            InvalidMessage: The id is empty or longer than 256 bytes.
        """
        self._conversations(catalog).reply(conversation, text)

    def hold(
        self, conversation: str, scene: str | None, seconds: float = HOLD_SECONDS, *, catalog: str | None = None
    ) -> None:
        """Send every turn of a conversation to one scene, whatever it says, until `release` or the time limit.

        Args:
            conversation: The conversation's id.
            scene: The scene that waits for an answer, or None for the fallback queue. Workers ignore a hold by a
                scene that their catalogue does not have.
            seconds: The time limit, at most a day.
            catalog: The name of the conversation's catalogue. Default: the unnamed one.

        Raises:
            InvalidMessage: The id or the time limit is out of range.
        """
        self._conversations(catalog).hold(conversation, scene, seconds)

    def release(self, conversation: str, *, catalog: str | None = None) -> None:
        """End the hold on a conversation, if there is one. Its topic is still remembered.

        Args:
            conversation: The conversation's id.
            catalog: The name of the conversation's catalogue. Default: the unnamed one.

        Raises:
            InvalidMessage: The id is empty or longer than 256 bytes.
        """
        self._conversations(catalog).release(conversation)

    def outcome(
        self, id: str | Decision, files: Sequence[str], lines: int | None = None, *, catalog: str | None = None
    ) -> None:
        """Report the change that a code request led to, for `shunter calibrate --repo`. A later report replaces it.

        Args:
            id: The request's id while its decision or plan is stored, or at any time the `Decision` that you kept.
            files: The paths of the files that were changed, relative to the repository.
            lines: How many lines were added and removed. Without it, a change to one file cannot be sized.
            catalog: The name of the catalogue that it was sent to, or `""` for the unnamed one. Default: any.

        Raises:
            InvalidMessage: The request is not about a repository, or `files` or `lines` is not valid.
            UnknownRequest: No decision or plan is stored for the id.
        """
        if isinstance(id, Decision):
            decision: Decision | None = replace(id, text=id.original_text or id.text)
        else:
            run = self._lookup.own_plan(id, catalog)
            decision = run.decision if run else latest_decision(self._redis, self._keys, id)
        if decision is None:
            raise UnknownRequest(f"no decision or plan is stored for {id!r}; give the whole decision instead of its id")
        check_catalog(decision, catalog)
        record_outcome(self._redis, self._keys, decision, files, lines)

    def watch(self) -> Iterator[Decision]:
        """Follow decisions as they are published. This takes nothing from any queue.

        Returns:
            An endless iterator, which outlasts a restart of Redis. A decision that is past `SHUNTER_DECISION_TTL` when
            it is read has only what history keeps of it.
        """
        for decisions in History(self._redis, self._keys).new_decisions():
            yield from decisions

    def _conversations(self, catalog: str | None) -> ConversationStore:
        return ConversationStore(self._redis, Keys(self._keys.prefix, check_catalog_name(catalog) if catalog else None))


def asking(text: str, id: str | None = None, **fields: Any) -> Request:
    """Return the request for the arguments of `ask`."""
    [request] = request_list([Request(id or "", text, **fields)])
    return replace(request, wants_answer=True)


def request_list(requests: Iterable[str | Request]) -> list[Request]:
    """Return the argument of `submit_many` as requests that all have an id, and the current span if there is one."""
    if isinstance(requests, str):
        raise ShunterError("submit_many takes a list of texts; use submit for one")
    traceparent = current_traceparent()
    return [_completed(request, traceparent) for request in requests]


def _completed(request: str | Request, traceparent: str | None) -> Request:
    if not isinstance(request, Request):
        return Request(uuid4().hex, request, traceparent=traceparent)
    if traceparent and not request.traceparent:
        request = replace(request, traceparent=traceparent)
    return request if request.id else replace(request, id=uuid4().hex)
