"""The routes under /v1. Each reads a body, makes one call of the client, and answers."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi import Request as HttpRequest
from redis import RedisError

from shunter.async_client import AsyncClient
from shunter.errors import DeadLettered, InvalidMessage, ShunterError, UnknownRequest, WaitTimeout
from shunter.http import metrics
from shunter.http.bodies import Submission, read_body, read_result_body, read_submission
from shunter.http.intake import Intake
from shunter.http.openapi import IDEMPOTENCY_KEY, MAX_WAIT_SECONDS, WAIT, describe
from shunter.layers.context.conversation import HOLD_SECONDS
from shunter.messages import Decision, Limits, Request, Result, adapter, to_json
from shunter.plans.plan_summary import PlanSummary, summarise
from shunter.plans.state import PlanRun
from shunter.transport.connection import SOCKET_TIMEOUT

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
    wait, submission = _wait(http), read_submission(await http.body(), _idempotency_key(http))
    async with _time_limit():
        await _intake(http).submit(submission)
    if wait:
        # The requests are stored, so whatever keeps the decisions from coming, the answer is still 202.
        # uvicorn cancels a call only when it shuts down.
        with suppress(TimeoutError, RedisError, asyncio.CancelledError):
            async with _time_limit(wait):
                return await _decisions(http, submission, wait)
    accepted = [Accepted(request.id) for request in submission.requests]
    if submission.is_list:
        return _answer(accepted, 202)
    [request] = submission.requests
    location = f"/v1/decisions/{quote(request.id, safe='')}"
    if request.catalog:
        location += f"?catalog={quote(request.catalog)}"
    return _answer(accepted[0], 202, {"Location": location})


@router.get("/decisions/{id:path}", **describe(answers={200: ("The decision.", Decision)}, parameters=[WAIT]))
async def get_decision(http: HttpRequest, id: str, catalog: str | None = None) -> Response:
    """Get a request's decision. 404 means that there is none yet, and 410 that it has expired."""
    wait = _wait(http)
    try:
        async with _time_limit(wait):
            return _answer(await _decision(http, id, wait, catalog))
    except WaitTimeout:
        raise UnknownRequest(f"there is no decision for {id[:300]!r}; the request may still be waiting") from None


@router.get("/plans", **describe(answers={200: ("The plans.", list[PlanSummary])}))
async def list_plans(http: HttpRequest, limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Response:
    """List, in brief, the plans that have not ended. Those that await approval come first."""
    async with _time_limit():
        return _answer([summarise(run) for run in await _client(http).plans(limit)])


@router.get("/plans/{id:path}", **describe(answers=_PLAN, parameters=[WAIT]))
async def get_plan(http: HttpRequest, id: str, catalog: str | None = None) -> Response:
    """Get a request's plan. With `wait`, the answer comes as soon as the plan ends."""
    wait = _wait(http)
    async with _time_limit(wait):
        try:
            with metrics.WAITING.track_inprogress():
                return _plan_answer(await _client(http).wait_plan(id, wait, catalog=catalog))
        except WaitTimeout:
            if run := await _client(http).plan(id, catalog=catalog):
                return _plan_answer(run)
            raise UnknownRequest(f"there is no plan for {id[:300]!r}; the request may still be waiting") from None
        except DeadLettered:
            raise
        except ShunterError as error:
            raise UnknownRequest(str(error)) from None


@router.post("/plans/{id:path}/cancel", **describe(answers=_PLAN))
async def cancel_plan(http: HttpRequest, id: str) -> Response:
    """Stop a plan."""
    async with _time_limit():
        return _plan_answer(await _client(http).cancel(id))


@router.post("/plans/{id:path}/approve", **describe(Approval | None, _PLAN))
async def approve_plan(http: HttpRequest, id: str) -> Response:
    """Let a plan that awaits approval go on, unless it asks for more than `budget`."""
    approval = read_body(Approval, await http.body())
    async with _time_limit():
        return _plan_answer(await _client(http).approve(id, approval.budget))


@router.post("/results", **describe(Result, {202: ("It is stored.", Accepted | ProgressAccepted)}))
async def report_result(http: HttpRequest) -> Response:
    """Store an agent's result or progress for one delivery. The answer to progress says whether to stop."""
    result = read_result_body(await http.body())
    async with _time_limit():
        await _intake(http).report(result)
        if result.status == "progress":
            return _answer(ProgressAccepted(result.delivery_id, await _intake(http).why_stop(result.delivery_id)), 202)
    return _answer(Accepted(result.delivery_id), 202)


@router.post("/feedback", **describe(Feedback, _STORED))
async def give_feedback(http: HttpRequest) -> Response:
    """Say that a request went to the wrong scene, so that it is delivered again."""
    feedback = read_body(Feedback, await http.body())
    async with _time_limit():
        await _client(http).feedback(_id_or_decision(feedback), feedback.scene)
    return _answer(Accepted(feedback.id), 202)


@router.post("/corrections", **describe(Correction, {202: ("It is stored.", dict)}))
async def correct(http: HttpRequest) -> Response:
    """Store the right scene for a text, for `shunter learn`. Nothing is delivered."""
    correction = read_body(Correction, await http.body())
    async with _time_limit():
        await _client(http).correct(correction.text, correction.scene, catalog=correction.catalog)
    return _answer({}, 202)


@router.post("/outcomes", **describe(Outcome, _STORED))
async def report_outcome(http: HttpRequest) -> Response:
    """Store the change that a code request led to, for `shunter calibrate --repo`."""
    outcome = read_body(Outcome, await http.body())
    async with _time_limit():
        await _client(http).outcome(_id_or_decision(outcome), outcome.files, outcome.lines)
    return _answer(Accepted(outcome.id), 202)


@router.post("/conversations/{id:path}/reply", **describe(Reply, _STORED))
async def record_reply(http: HttpRequest, id: str) -> Response:
    """Record what an agent answered, as context for the conversation's next turn."""
    reply = read_body(Reply, await http.body())
    async with _time_limit():
        await _client(http).reply(id, reply.text, catalog=reply.catalog)
    return _answer(Accepted(id), 202)


@router.post("/conversations/{id:path}/hold", **describe(Hold, _STORED))
async def hold_conversation(http: HttpRequest, id: str) -> Response:
    """Send every turn of a conversation to one scene, until it is released or the time is up."""
    hold = read_body(Hold, await http.body())
    async with _time_limit():
        await _client(http).hold(id, hold.scene, hold.seconds, catalog=hold.catalog)
    return _answer(Accepted(id), 202)


@router.post("/conversations/{id:path}/release", **describe(Release | None, _STORED))
async def release_conversation(http: HttpRequest, id: str) -> Response:
    """End the hold on a conversation."""
    release = read_body(Release, await http.body())
    async with _time_limit():
        await _client(http).release(id, catalog=release.catalog)
    return _answer(Accepted(id), 202)


async def _decisions(http: HttpRequest, submission: Submission, wait: float) -> Response:
    """Answer with the decisions of stored requests. Raises WaitTimeout unless all of them end in time."""
    waits = (_decision(http, request.id, wait) for request in submission.requests)
    outcomes = await asyncio.gather(*waits, return_exceptions=True)
    await _intake(http).check_ids(submission)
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
    return _answer(items if submission.is_list else items[0])


async def _decision(http: HttpRequest, id: str, wait: float, catalog: str | None = None) -> Decision:
    try:
        with metrics.WAITING.track_inprogress():
            return await _client(http).wait(id, wait, catalog=catalog)
    except UnknownRequest as expired:
        raise HTTPException(410, str(expired)) from None


def _id_or_decision(body: Feedback | Outcome) -> str | Decision:
    if body.decision and body.id not in (body.decision.id, body.decision.delivery_id):
        raise InvalidMessage("decision must be the one that has this id")
    return body.decision or body.id


def _wait(http: HttpRequest) -> float:
    """Return the seconds of `?wait`. A parameter that FastAPI parses would add a quarter to the cost of a request."""
    if not http.scope["query_string"]:
        return 0
    with suppress(ValueError):
        if 0 <= (seconds := float(http.query_params.get("wait", 0))) <= MAX_WAIT_SECONDS:
            return seconds
    raise InvalidMessage(f"wait: must be a number of seconds from 0 to {MAX_WAIT_SECONDS}")


def _idempotency_key(http: HttpRequest) -> str | None:
    """Return the header's value, which may be in quotes. The server decoded it as Latin-1."""
    try:
        return http.headers.get("idempotency-key", "").encode("latin-1").decode().strip('" ') or None
    except UnicodeDecodeError:
        raise InvalidMessage("the Idempotency-Key header is not UTF-8") from None


def _time_limit(wait: float = 0) -> asyncio.Timeout:
    """Return a time limit, so that a Redis that hangs gives a 503 and not a chain of retries."""
    return asyncio.timeout(wait + SOCKET_TIMEOUT)


def _answer(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = b"[%b]" % b",".join(map(to_json, value)) if isinstance(value, list) else to_json(value)
    return Response(body, status, headers, "application/json")


def _plan_answer(run: PlanRun) -> Response:
    return _answer({"id": run.id, "spent": run.spent, **adapter(PlanRun).dump_python(run, mode="json")})


def _client(http: HttpRequest) -> AsyncClient:
    client: AsyncClient = http.app.state.client
    return client


def _intake(http: HttpRequest) -> Intake:
    intake: Intake = http.app.state.intake
    return intake
