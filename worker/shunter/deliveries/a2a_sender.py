"""Sends a request to an A2A agent with the official SDK, and follows its task to the end."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from uuid import NAMESPACE_URL, uuid5

import httpx
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard, AgentInterface, GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, PROTOCOL_VERSION_CURRENT
from a2a.utils.errors import A2AError, InvalidParamsError, TaskNotFoundError, UnsupportedOperationError
from google.protobuf.json_format import ParseError

from shunter.deliveries.a2a_reply import INTERRUPTED, TaskReply
from shunter.deliveries.http_calls import STREAMING_TIMEOUTS, bearer_headers, message_text, named_http_errors, too_slow
from shunter.deliveries.protocol import Reply, SendFailed, Session
from shunter.messages import Decision
from shunter.settings import Settings
from shunter.tls import https_context
from shunter.tracing import trace_headers

if TYPE_CHECKING:
    from shunter.catalog.section import Destination

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
# These say that the agent is away. Any other refusal means that there is no card at that address.
_AWAY = (502, 503, 504)
# An agent's card is read again after this long, or after a failure.
_CARD_SECONDS = 300
# How often to ask about a task that goes on after the call that began it has returned.
_POLL_SECONDS = 0.5


class A2aSender:
    """Talks to the agent at one URL: its base, its card or one of its interfaces."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._url = url
        self._timeout = settings.delivery_timeout
        self._tls = https_context()
        self._card = AgentCard()
        self._card_expires = 0.0

    def converse(self, destination: "Destination", decision: Decision, reply: Reply) -> Mapping[str, Any]:
        task = TaskReply(reply, reply.session(self._url))
        try:
            with named_http_errors(self._timeout), _named_sdk_errors():
                headers = bearer_headers(destination) | trace_headers(decision.traceparent)
                asyncio.run(self._exchange(headers, decision, task))
        except SendFailed:
            self._card_expires = 0
            raise
        except TimeoutError:
            raise too_slow(self._timeout) from None
        reply.keep_session(self._url, task.next_session())
        if task.state in INTERRUPTED:
            reply.hold()
            return {"status": "done"}
        reply.release()
        if task.state == TaskState.TASK_STATE_REJECTED:
            return {"status": "not_mine"}
        if task.state != TaskState.TASK_STATE_COMPLETED:
            raise SendFailed(f"the agent's task ended as {TaskState.Name(task.state)}", retry=False)
        return {"status": "done"}

    async def _exchange(self, headers: dict[str, str], decision: Decision, task: TaskReply) -> None:
        """Send the message, and give `task` the agent's events until it is over or needs input."""
        http = httpx.AsyncClient(headers={"user-agent": "shunter", **headers}, timeout=self._timeout, verify=self._tls)
        async with http, asyncio.timeout(STREAMING_TIMEOUTS * self._timeout):
            if time.monotonic() > self._card_expires:
                self._card = await _find_card(http, httpx.URL(self._url))
                self._card_expires = time.monotonic() + _CARD_SECONDS
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=_BINDINGS)
            client = ClientFactory(config).create(self._card)
            try:
                with _named_sdk_errors():
                    await _begin(client, decision, task)
            except httpx.TransportError:
                # The agent goes on with a task whose stream broke or fell silent. A second message would repeat it.
                if not task.task_id or task.has_stopped:
                    raise
            await _poll(client, task)


async def _begin(client: Client, decision: Decision, task: TaskReply) -> None:
    """Send the message to the task that waits for it or, if the agent has lost or ended that, as a new task."""
    try:
        await _send(client, decision, task)
    except (TaskNotFoundError, InvalidParamsError, UnsupportedOperationError):
        if not task.session.task_id or task.has_begun:
            raise
        task.session = replace(task.session, task_id="")
        await _send(client, decision, task)
    if not task.has_begun:
        raise SendFailed("the agent's stream ended without an event")


async def _poll(client: Client, task: TaskReply) -> None:
    """Ask about the task until it is over or needs input."""
    while not task.has_stopped:
        await asyncio.sleep(_POLL_SECONDS)
        try:
            task.add_task(await client.get_task(GetTaskRequest(id=task.task_id, history_length=0)))
        except TaskNotFoundError:
            raise SendFailed("the agent has lost its task, as it does when it restarts") from None


async def _send(client: Client, decision: Decision, task: TaskReply) -> None:
    events: Any = client.send_message(SendMessageRequest(message=_message(decision, task.session)))
    async with aclosing(events):
        async for event in events:
            task.add_event(event)
            # A task's first event may still have the state in which the last turn left it.
            if task.has_stopped and not event.HasField("task"):
                return


def _message(decision: Decision, session: Session) -> Message:
    """Return the user's message. Its id is made from the delivery id, so that a repeat has the same one."""
    message = Message(
        message_id=str(uuid5(NAMESPACE_URL, f"shunter:{decision.delivery_id}")),
        context_id=session.context_id,
        task_id=session.task_id,
        role=Role.ROLE_USER,
        parts=[Part(text=message_text(decision))],
    )
    message.metadata.update({"scene": decision.scene, "delivery_id": decision.delivery_id, "meta": decision.meta})
    if decision.earlier_turns:
        turns = [{"text": turn.text, "reply": turn.reply} for turn in decision.earlier_turns]
        message.metadata.update({"earlier_turns": turns})
    return message


async def _find_card(http: httpx.AsyncClient, url: httpx.URL) -> AgentCard:
    """Return the agent's card, with every interface on `url`'s host. Without a card, `url` is taken for JSON-RPC."""
    path = url.path.rstrip("/")
    own = await _read_card(http, url if path.endswith(".json") else url.join(path + AGENT_CARD_WELL_KNOWN_PATH))
    card = own or await _read_card(http, url.join(AGENT_CARD_WELL_KNOWN_PATH)) or AgentCard()
    interfaces = []
    for interface in card.supported_interfaces:
        # A card often names the address that its server listens on. Requests and the token go only to the catalogue's.
        listed = httpx.URL(interface.url)
        interface.url = str(url.copy_with(raw_path=listed.raw_path))
        if interface.protocol_binding in _BINDINGS and (own or listed.path.rstrip("/") == path):
            interfaces.append(interface)
    if interfaces:
        return AgentCard(supported_interfaces=interfaces, capabilities=card.capabilities)
    if own:
        raise SendFailed("the agent's card offers neither JSONRPC nor HTTP+JSON", retry=False)
    plain = AgentInterface(url=str(url), protocol_binding="JSONRPC", protocol_version=PROTOCOL_VERSION_CURRENT)
    return AgentCard(supported_interfaces=[plain])


async def _read_card(http: httpx.AsyncClient, url: httpx.URL) -> AgentCard | None:
    response = await http.get(url)
    if response.status_code in _AWAY:
        response.raise_for_status()
    if response.is_success:
        with suppress(ValueError, ParseError):
            return parse_agent_card(response.json())
    return None


@contextmanager
def _named_sdk_errors() -> Iterator[None]:
    """Raise the httpx error behind one of the SDK's, and SendFailed for an error that the agent answered with."""
    try:
        yield
    except A2AError as error:
        if isinstance(error.__cause__, httpx.HTTPError):
            raise error.__cause__ from None
        # The agent's own message may quote the request.
        raise SendFailed(f"the agent answered with an error ({type(error).__name__})", retry=False) from None
