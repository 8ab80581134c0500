"""What reaches a collector from a producer, a worker and an agent."""

import asyncio
import os
import socket

import pytest
from celery import Celery

from shunter import Agent, AsyncAgent, Client
from shunter.layers.questions import asker
from shunter.messages import Request
from shunter.serving import spans
from shunter.serving.shared_llm import open_shared_chat
from shunter.tracing import current_traceparent
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.scripted_llm import Response, ScriptedLlm, choose
from tests.serving.inline import QUOTE, drain

NEAR_MISS, ITS_SCENE = "the money is wrong", "payment_follow_up"
ROUTING = "process shunter:requests"


def test_one_trace_shows_producer_router_llm_and_agent_without_their_text(
    redis, settings, bundle, start_worker, collector, tracer
):
    BundleRegistry(redis, Keys("shunter")).publish(bundle)
    with ScriptedLlm(lambda call: choose(ITS_SCENE)) as llm, Client() as client:
        worker = start_worker(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **llm.env)
        with tracer.start_as_current_span("checkout"):
            decision = client.wait(client.submit(NEAR_MISS, id="asked", meta={"user": "Zebedee"}))

        def handle(job):
            agent.stop()
            raise ValueError(job.text)

        agent = Agent(decision.queue, handle)
        agent.run()
        llm.script = lambda call: Response(call.request, status=403)
        turns = [client.submit(text, conversation="c") for text in ("my neighbour's parrot has a bug", QUOTE)]
        client.wait(turns[-1])
        client.wait(client.submit(QUOTE, id="unsampled", traceparent=f"00-{'1' * 32}-{'2' * 16}-00"))
        with Celery(broker=settings.redis_url, backend=settings.redis_url, set_as_current=False) as celery:
            header = {"traceparent": f"00-{'3' * 32}-{'4' * 16}-01"}
            celery.send_task("shunter.route", [QUOTE, "task"], headers=header, queue="shunter:tasks:route").get(60)
        assert worker.stop() == 0

    routed = {span.attributes["messaging.message.id"]: span for span in collector.named(ROUTING)}
    assert (len(collector.named(ROUTING)), routed.keys()) == (4, {"asked", "task", *turns})
    assert (routed["task"].trace, routed["task"].parent) == ("3" * 32, "4" * 16)
    [producer] = collector.named("checkout")
    [handler] = collector.named(f"process {decision.queue}")
    router = routed["asked"]
    call, refused = collector.named("chat scripted")
    assert {span.trace for span in (router, call, handler)} == {producer.trace}
    assert (router.parent, call.parent, handler.parent) == (producer.id, router.id, router.id)
    assert (router.service, router.kind, call.kind, handler.kind) == ("shunter", "CONSUMER", "CLIENT", "CONSUMER")
    assert router.attributes["shunter.scene"] == decision.scene
    assert call.attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "scripted",
        "gen_ai.output.type": "json",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 20,
        "server.address": "127.0.0.1",
        "server.port": llm.server_port,
    }
    assert (refused.parent, "error.type" in refused.attributes) == (routed[turns[0]].id, True)
    assert handler.attributes["error.type"] == "ValueError"
    assert not any(word in collector.received for word in (b"money", b"parrot", b"pallets", b"Zebedee"))


def test_each_job_of_an_async_agent_continues_its_own_trace(redis, router, settings, tracer):
    sent = {}
    for _ in range(2):
        with tracer.start_as_current_span("checkout"):
            sent[Client().submit(QUOTE)] = current_traceparent().split("-")[1]
    drain(router, settings)
    seen = {}
    both_started = asyncio.Barrier(2)

    async def handle(job):
        await both_started.wait()
        seen[job.decision.id] = current_traceparent().split("-")[1]
        agent.stop()

    agent = AsyncAgent("agents.quoting", handle)
    asyncio.run(agent.run())
    assert seen == sent


def test_a_layers_own_question_to_the_llm_is_in_the_requests_trace(
    redis, settings, logistics, collector, tracer, monkeypatch
):
    monkeypatch.setattr(spans, "worker_tracer", lambda: tracer)
    request = Request("1", QUOTE, traceparent=f"00-{'1' * 32}-{'2' * 16}-01")
    with ScriptedLlm(lambda call: {"sure": True}) as llm:
        chat = open_shared_chat(redis, settings.model_copy(update={"llm_url": llm.url, "llm_model": "scripted"}), "")
        asker(chat, request, logistics.redactor, None)("Answer.", "{}", {"type": "object"})
    [call] = collector.spans
    assert (call.trace, call.parent) == ("1" * 32, "2" * 16)


def test_a_collector_that_hangs_holds_up_neither_requests_nor_a_workers_stop(redis, bundle, start_worker):
    BundleRegistry(redis, Keys("shunter")).publish(bundle)
    with socket.create_server(("127.0.0.1", 0)) as silent, Client() as client:
        worker = start_worker(
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{silent.getsockname()[1]}",
            OTEL_EXPORTER_OTLP_TIMEOUT=3600,
            OTEL_BSP_MAX_QUEUE_SIZE=4,
            OTEL_BSP_MAX_EXPORT_BATCH_SIZE=2,
        )
        ids = client.submit_many([QUOTE] * 100)
        assert {client.wait(id).scene for id in ids} == {"quoting"}
        assert worker.get("/readyz")[0] == 200
        assert worker.stop() == 0
    assert 1 <= worker.log.count("Queue full") < 10
    assert "Traceback" not in worker.log


@pytest.mark.parametrize(
    ("variables", "logged"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, False),
        ({"OTEL_SDK_DISABLED": "True"}, False),
        ({"OTEL_TRACES_EXPORTER": "none"}, False),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, True),
        ({"OTEL_BSP_MAX_QUEUE_SIZE": "100"}, True),
        ({"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "many"}, True),
    ],
)
def test_a_worker_exports_nothing_unless_it_is_asked_to_and_can(variables, logged, collector, monkeypatch, caplog):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    for name, value in ({"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url} | variables).items():
        monkeypatch.setenv(name, value)
    assert spans.worker_provider.__wrapped__() is None
    assert ("tracing_failed" in caplog.text) == logged
