"""`traceparent` passes through every door and delivery, also where workers export nothing."""

import asyncio
import json

import httpx
import pytest

from shunter import AsyncClient, Client
from shunter.http.app import create_app
from shunter.serving.private_redis import PrivateRedis
from shunter.tracing import current_traceparent
from shunter.transport.connection import connect
from shunter.web.server import listen, serving
from tests.answers.a2a_agent import a2a_server
from tests.deliveries.catalogs import delivering
from tests.deliveries.endpoint import SECRET, Endpoint
from tests.scripted_llm import ScriptedLlm
from tests.serving.inline import QUOTE, STREAM, delivered, drain
from tests.serving.relaying import await_empty_outbox, relaying

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
OTHER = PARENT.replace("b7ad", "aaaa")


def queued(redis):
    return [fields.get(b"traceparent", b"").decode() for _, fields in redis.xrange(STREAM)]


def test_requests_that_an_async_client_sends_together_keep_their_own_spans(redis, tracer):
    async def send(client):
        with tracer.start_as_current_span("checkout"):
            await client.submit(QUOTE)
            return current_traceparent()

    async def send_all():
        async with AsyncClient() as client:
            return await asyncio.gather(*(send(client) for _ in range(3)))

    assert asyncio.run(send_all()) == queued(redis)


def test_the_gateway_takes_the_header_unless_a_request_has_the_field(redis, settings):
    with (
        serving(create_app(settings), listen("127.0.0.1", 0, None, "")) as url,
        httpx.Client(base_url=url, headers={"traceparent": PARENT}, timeout=60, trust_env=False) as http,
    ):
        http.post("/v1/requests", json=[{"text": QUOTE}, {"text": QUOTE, "traceparent": OTHER}])
        http.post("/v1/answers?wait=0", json={"text": QUOTE})
        chat = {"model": "shunter", "messages": [{"role": "user", "content": QUOTE}]}
        http.post("/v1/chat/completions?wait=0", json=chat)
        http.post("/v1/requests", json={"text": QUOTE}, headers={"traceparent": "broken"})
    assert queued(redis) == [PARENT, OTHER, PARENT, PARENT, ""]


def test_a_malformed_one_is_ignored_and_a_retry_in_another_trace_is_still_a_retry(redis, router, settings, cli):
    for bad in (b"\xff", "x" * 10_000, f"{PARENT}\r\nX: y", PARENT.replace("b7ad6b7169203331", "0" * 16)):
        redis.xadd(STREAM, {"text": QUOTE, "traceparent": bad})
    for parent in (PARENT, OTHER):
        Client().submit(QUOTE, id="1", traceparent=parent)
    drain(router, settings)
    assert [one.get("traceparent") for one in delivered(redis, "agents.quoting")] == [None] * 4 + [PARENT]
    assert not redis.exists("shunter:dead")
    assert json.loads(cli("history", "1", "--json").out)["traceparent"] == PARENT


@pytest.fixture
def send(bundle, settings, redis):
    def send(**destination):
        router = delivering(bundle, quoting=destination)
        Client().submit(QUOTE, traceparent=PARENT)
        drain(router, settings)
        with relaying(router, settings, delivery_attempts=1):
            await_empty_outbox(redis)

    return send


def test_a_webhook_gets_the_header(send, monkeypatch):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", SECRET)
    with Endpoint() as endpoint:
        send(deliver="http", url=endpoint.url)
    assert endpoint.calls[0].headers["traceparent"] == endpoint.calls[0].decision["traceparent"] == PARENT


def test_a2a_and_openai_agents_get_the_header(send):
    with a2a_server(lambda text, task: task.complete()) as agent, ScriptedLlm(lambda call: "Done") as chat:
        send(deliver="a2a", url=agent.url)
        send(deliver="openai", url=chat.url)
    assert agent.contexts[0].call_context.state["headers"]["traceparent"] == PARENT
    assert chat.calls[0].headers["traceparent"] == PARENT


def test_a_celery_task_gets_the_header_on_any_broker_and_so_does_a_plans_step(send, redis, settings, monkeypatch):
    with PrivateRedis() as server, connect(type(settings)(redis_url=server.url)) as other:
        monkeypatch.setenv("SHUNTER_BROKER_OTHER", server.url)
        send(deliver="celery", task="agent.handle", queue="tasks", broker="other")
        send(deliver="celery", task="agent.handle", queue="tasks", reports=True)
        assert [delivered(broker, "tasks")[0]["headers"]["traceparent"] for broker in (redis, other)] == [PARENT] * 2
