"""The routes under /v1. Each reads a body, makes one call of the client, and answers."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi import Request as HttpRequest
from redis import RedisError

from shunter.errors import DeadLettered, InvalidMessage, ShunterError, UnknownRequest, WaitTimeout
from shunter.http import metrics
from shunter.http.bodies import Submission, read_body, read_result_body, read_submission
from shunter.http.calls import (
    caller_traceparent,
    client_of,
    idempotency_key,
    intake_of,
    json_response,
    time_limit,
    wait_seconds,
)
from shunter.http.openapi import IDEMPOTENCY_KEY, WAIT, describe
from shunter.layers.context.conversation import HOLD_SECONDS
from shunter.messages import Decision, Limits, Request, Result, adapter
from shunter.plans.plan_summary import PlanSummary, summarise
from shunter.plans.state import PlanRun

router = APIRouter(prefix="/v1")


@dataclass(frozen=True, slots=True)
class Approval:
    """The most that is approved. Only a plan's first approval may leave it out."""

    budget: Limits | None = None


@dataclass(frozen=True, slots=True)
class Accepted:
    """The id of what was stored."""

    id: str


@dataclass(frozen=True, slots=True)
class ProgressAccepted:
    """The `delivery_id` of a progress report, and why its agent should `stop`, or null if it should go on."""

    id: str
    stop: str | None


@dataclass(frozen=True, slots=True)
class Undecided:
    """A request of a list that has no decision, and why."""

    id: str
    detail: str


@dataclass(frozen=True, slots=True)
class Feedback:
    """The right scene for a decided request: a name, `none` for out of scope, or null to route it again.

    `decision` is needed only once the stored one has expired.
    """

    id: str
    scene: str | None = None
    decision: Decision | None = None
    catalog: str | None = None


@dataclass(frozen=True, slots=True)
class Correction:
    """A text and the scene that it should have been routed to. `scene` is null if the text is out of scope."""

    text: str
    scene: str | None
    catalog: str | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """The change that a code request led to. `decision` is needed only once the stored one has expired."""

    id: str
    files: tuple[str, ...]
    lines: int | None = None
    decision: Decision | None = None
    catalog: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """What an agent answered to a conversation's last turn."""

    text: str
    catalog: str | None = None


@dataclass(frozen=True, slots=True)
class Hold:
    """The scene that gets every turn of a conversation, or null for the fallback queue, and for how long."""

    scene: str | None
    seconds: float = HOLD_SECONDS
    catalog: str | None = None


@dataclass(frozen=True, slots=True)
class Release:
    """The catalogue of a conversation whose hold is to end. The body may be empty."""

    catalog: str | None = None


_STORED = {202: ("It is stored.", Accepted)}
_PLAN = {200: ("The plan as it stands, with its `id` and what it has `spent` as further fields.", PlanRun)}


@router.post(
    "/requests",
    **describe(
        Request | list[Request],
        {
            200: ("The decision, or one for each request of a list.", Decision | list[Decision | Undecided]),
            202: ("Stored, and not yet known to be decided.", Accepted | list[Accepted]),
        },
        [WAIT, IDEMPOTENCY_KEY],
    ),
)
async def submit_requests(http: HttpRequest) -> Response:
    """Store a request, or a list of them. An `Idempotency-Key` header sets the id."""
    wait = wait_seconds(http)
    submission = read_submission(await http.body(), idempotency_key(http), caller_traceparent(http))
    async with time_limit():
        shares_ids = await intake_of(http).submit(submission)
    if wait:
        # The requests are stored, so whatever keeps the decisions from coming, the answer is still 202.
        # uvicorn cancels a call only when it shuts down.
        with suppress(TimeoutError, RedisError, asyncio.CancelledError):
            async with time_limit(wait):
                return await _decisions(http, submission, wait)
    accepted = [Accepted(request.id) for request in submission.requests]
    if submission.is_list:
        return json_response(accepted, 202)
    [request] = submission.requests
    location = f"/v1/decisions/{quote(request.id, safe='')}"
    if request.catalog or shares_ids:
        location += f"?catalog={request.catalog or ''}"
    return json_response(accepted[0], 202, {"Location": location})


@router.get("/decisions/{id:path}", **describe(answers={200: ("The decision.", Decision)}, parameters=[WAIT]))
async def get_decision(http: HttpRequest, id: str, catalog: str | None = None) -> Response:
    """Get a request's decision. 404 means that there is none yet, and 410 that it has expired."""
    wait = wait_seconds(http)
    try:
        async with time_limit(wait):
            return json_response(await _decision(http, id, wait, catalog))
    except WaitTimeout:
        raise UnknownRequest(f"there is no decision for {id[:300]!r}; the request may still be waiting") from None


@router.get("/plans", **describe(answers={200: ("The plans.", list[PlanSummary])}))
async def list_plans(http: HttpRequest, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Response:
    """List, in brief, the plans that have not ended. Those that await approval come first."""
    async with time_limit():
        return json_response([summarise(run) for run in await client_of(http).plans(limit)])


@router.get("/plans/{id:path}", **describe(answers=_PLAN, parameters=[WAIT]))
async def get_plan(http: HttpRequest, id: str, catalog: str | None = None) -> Response:
    """Get a request's plan. With `wait`, the answer comes as soon as the plan ends."""
    wait = wait_seconds(http)
    async with time_limit(wait):
        try:
            with metrics.WAITING.track_inprogress():
                return _plan_answer(await client_of(http).wait_plan(id, wait, catalog=catalog))
        except WaitTimeout:
            if run := await client_of(http).plan(id, catalog=catalog):
                return _plan_answer(run)
            raise UnknownRequest(f"there is no plan for {id[:300]!r}; the request may still be waiting") from None
        except DeadLettered:
            raise
        except ShunterError as error:
            raise UnknownRequest(str(error)) from None


@router.post("/plans/{id:path}/cancel", **describe(answers=_PLAN))
async def cancel_plan(http: HttpRequest, id: str, catalog: str | None = None) -> Response:
    """Stop a plan."""
    async with time_limit():
        return _plan_answer(await client_of(http).cancel(id, catalog=catalog))


@router.post("/plans/{id:path}/approve", **describe(Approval | None, _PLAN))
async def approve_plan(http: HttpRequest, id: str, catalog: str | None = None) -> Response:
    """Let a plan that awaits approval go on, unless it asks for more than `budget`."""
    approval = read_body(Approval, await http.body())
    async with time_limit():
        return _plan_answer(await client_of(http).approve(id, approval.budget, catalog=catalog))


@router.post("/results", **describe(Result, {202: ("It is stored.", Accepted | ProgressAccepted)}))
async def report_result(http: HttpRequest) -> Response:
    """Store an agent's result or progress for one delivery. The answer to progress says whether to stop."""
    result = read_result_body(await http.body())
    async with time_limit():
        await intake_of(http).report(result)
        if result.status == "progress":
            return json_response(
                ProgressAccepted(result.delivery_id, await intake_of(http).why_stop(result.delivery_id)), 202
            )
    return json_response(Accepted(result.delivery_id), 202)


@router.post("/feedback", **describe(Feedback, _STORED))
async def give_feedback(http: HttpRequest) -> Response:
    """Say that a request went to the wrong scene, so that it is delivered again."""
    feedback = read_body(Feedback, await http.body())
    async with time_limit():
        await client_of(http).feedback(_id_or_decision(feedback), feedback.scene, catalog=feedback.catalog)
    return json_response(Accepted(feedback.id), 202)


@router.post("/corrections", **describe(Correction, {202: ("It is stored.", dict)}))
async def correct(http: HttpRequest) -> Response:
    """Store the right scene for a text, for `shunter learn`. Nothing is delivered."""
    correction = read_body(Correction, await http.body())
    async with time_limit():
        await client_of(http).correct(correction.text, correction.scene, catalog=correction.catalog)
    return json_response({}, 202)


@router.post("/outcomes", **describe(Outcome, _STORED))
async def report_outcome(http: HttpRequest) -> Response:
    """Store the change that a code request led to, for `shunter calibrate --repo`."""
    outcome = read_body(Outcome, await http.body())
    async with time_limit():
        await client_of(http).outcome(_id_or_decision(outcome), outcome.files, outcome.lines, catalog=outcome.catalog)
    return json_response(Accepted(outcome.id), 202)


@router.post("/conversations/{id:path}/reply", **describe(Reply, _STORED))
async def record_reply(http: HttpRequest, id: str) -> Response:
    """Record what an agent answered, as context for the conversation's next turn."""
    reply = read_body(Reply, await http.body())
    async with time_limit():
        await client_of(http).reply(id, reply.text, catalog=reply.catalog)
    return json_response(Accepted(id), 202)


@router.post("/conversations/{id:path}/hold", **describe(Hold, _STORED))
async def hold_conversation(http: HttpRequest, id: str) -> Response:
    """Send every turn of a conversation to one scene, until it is released or the time is up."""
    hold = read_body(Hold, await http.body())
    async with time_limit():
        await client_of(http).hold(id, hold.scene, hold.seconds, catalog=hold.catalog)
    return json_response(Accepted(id), 202)


@router.post("/conversations/{id:path}/release", **describe(Release | None, _STORED))
async def release_conversation(http: HttpRequest, id: str) -> Response:
    """End the hold on a conversation."""
    release = read_body(Release, await http.body())
    async with time_limit():
        await client_of(http).release(id, catalog=release.catalog)
    return json_response(Accepted(id), 202)


async def _decisions(http: HttpRequest, submission: Submission, wait: float) -> Response:
    """Answer with the decisions of stored requests. Raises WaitTimeout unless all of them end in time."""
    waits = (_decision(http, request.id, wait) for request in submission.requests)
    outcomes = await asyncio.gather(*waits, return_exceptions=True)
    await intake_of(http).check_ids(submission)
    items: list[Decision | Undecided] = []
    for request, outcome in zip(submission.requests, outcomes, strict=True):
        if isinstance(outcome, HTTPException) and not submission.is_list:
            raise WaitTimeout(outcome.detail)
        if isinstance(outcome, DeadLettered | HTTPException) and submission.is_list:
            items.append(Undecided(request.id, getattr(outcome, "detail", str(outcome))))
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            items.append(outcome)
    return json_response(items if submission.is_list else items[0])


async def _decision(http: HttpRequest, id: str, wait: float, catalog: str | None = None) -> Decision:
    try:
        with metrics.WAITING.track_inprogress():
            return await client_of(http).wait(id, wait, catalog=catalog)
    except UnknownRequest as expired:
        raise HTTPException(410, str(expired)) from None


def _id_or_decision(body: Feedback | Outcome) -> str | Decision:
    if body.decision and body.id not in (body.decision.id, body.decision.delivery_id):
        raise InvalidMessage("decision must be the one that has this id")
    return body.decision or body.id


def _plan_answer(run: PlanRun) -> Response:
    return json_response({"id": run.id, "spent": run.spent, **adapter(PlanRun).dump_python(run, mode="json")})
