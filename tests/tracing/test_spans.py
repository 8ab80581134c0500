"""What reaches a collector from a producer, a worker and an agent."""

import asyncio
import os

import pytest

from shunter import Agent, AsyncAgent, Client
from shunter.serving.spans import worker_tracer
from shunter.tracing import current_traceparent
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.scripted_llm import Response, ScriptedLlm, choose
from tests.serving.inline import QUOTE, drain

NEAR_MISS, ITS_SCENE = "the money is wrong", "payment_follow_up"
ROUTING = "process shunter:requests"


def test_one_trace_shows_producer_router_llm_and_agent_without_their_text(
    redis, bundle, start_worker, collector, tracer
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
        assert worker.stop() == 0

    routed = {span.attributes["messaging.message.id"]: span for span in collector.named(ROUTING)}
    assert (len(collector.named(ROUTING)), routed.keys()) == (3, {"asked", *turns})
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


@pytest.mark.parametrize(
    "variables",
    [{}, {"OTEL_SDK_DISABLED": "True"}, {"OTEL_TRACES_EXPORTER": "none"}, {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}],
)
def test_a_worker_exports_nothing_unless_it_is_asked_to_and_can(variables, collector, monkeypatch, caplog):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url if variables else "")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert worker_tracer.__wrapped__() is None
    assert ("tracing_failed" in caplog.text) == ("http/json" in variables.values())
