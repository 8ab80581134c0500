"""A worker's OpenTelemetry spans: one for routing each request, and one for each call to the LLM. None holds text.

The routing span, `process shunter:requests`, starts with the batch or task that decides the request, so the gap before
it is the wait in the queue. Its child is `chat MODEL`. A cached answer has no span.
"""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points, version
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from shunter.errors import LlmFailure, ShunterError
from shunter.llm.chat import Completion, question_traceparent
from shunter.messages import Decision, Request
from shunter.serving.logs import log
from shunter.tracing import current_span, mark_failed, parent_context, start_processing, traceparent_of
from shunter.transport.settlement import Receipt

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

    from shunter.llm.http_client import LlmClient

# A collector that is up takes a full queue of spans in well under a second.
_FLUSH_SECONDS = 3
_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
# The spans of the requests that are being routed, by the `traceparent` that their decisions will carry.
_routing: dict[str | None, trace.Span] = {}


@cache
def worker_tracer() -> trace.Tracer | None:
    """Return a tracer that exports as the `OTEL_*` variables say, or None if they ask for no export or are wrong."""
    provider = worker_provider()
    return provider.get_tracer("shunter", version("shunter")) if provider else None


def flush_spans() -> None:
    """Export the spans that are left. Unlike the SDK, wait only briefly for a collector that does not answer."""
    provider = worker_provider()
    if provider:
        flushing = threading.Thread(target=provider.force_flush, name="spans", daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)


@contextmanager
def routing_spans(requests: Sequence[Request], queue: str) -> Iterator[Sequence[Request]]:
    """Start a span for each request, and yield the requests with those spans as their `traceparent`.

    `end_routing_span` ends a span. Those of requests that the block does not publish are dropped, so a request that
    waits for the LLM or for an earlier turn still gets only one.
    """
    tracer = worker_tracer()
    if tracer is None:
        yield requests
        return
    traced = []
    for request in requests:
        span = start_processing(tracer, queue, request.id, request.traceparent)
        traced.append(replace(request, traceparent=traceparent_of(span)))
        _routing[traced[-1].traceparent] = span
    try:
        yield traced
    finally:
        for request in traced:
            _routing.pop(request.traceparent, None)


def end_routing_span(decision: Decision, receipt: Receipt) -> None:
    """End the span in which a decision was made, if there is one, and say on it what became of the request."""
    span = _routing.pop(decision.traceparent, None)
    if span is None:
        return
    attributes = {
        "shunter.scene": decision.scene,
        "shunter.queue": decision.queue,
        "shunter.layer": decision.layer,
        "shunter.confidence": decision.confidence,
        "shunter.reason": decision.reason,
        "shunter.catalog": decision.catalog,
        "shunter.catalog_name": decision.catalog_name,
        "shunter.status": receipt.status,
    }
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if receipt.refused:
        mark_failed(span, receipt.status)
    span.end()


@contextmanager
def llm_span(server: "LlmClient") -> Iterator[None]:
    """Put a call to the LLM, with its retries, in a span as OpenTelemetry's conventions for generative AI describe."""
    tracer = worker_tracer()
    if tracer is None:
        yield
        return
    attributes: dict[str, Any] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": server.api_name,
        "gen_ai.request.model": server.model,
        "gen_ai.output.type": "json",
        "server.address": server.host,
        "server.port": server.port,
    }
    parent = parent_context(question_traceparent.get())
    span = tracer.start_span(f"chat {server.model}", parent, trace.SpanKind.CLIENT, attributes)
    with current_span(span):
        try:
            yield
        except Exception as error:
            mark_failed(span, error.kind if isinstance(error, LlmFailure) else type(error).__name__)
            raise


def record_tokens(completion: Completion) -> None:
    """Put the tokens of a completion on the current `llm_span`."""
    span = trace.get_current_span()
    span.set_attribute("gen_ai.usage.input_tokens", completion.prompt_tokens)
    span.set_attribute("gen_ai.usage.output_tokens", completion.completion_tokens)


@cache
def worker_provider() -> "TracerProvider | None":
    """Return the provider that the environment asks for, if any. A mistake there is logged, and routing goes on.

    It is not made the global one, or libraries would export spans too, and some of them quote their input.
    """
    names = _exporter_names()
    if not names:
        return None
    try:
        return _provider_with(names)
    except Exception as error:
        # Another library's message may quote a variable that holds a key.
        problem = str(error) if isinstance(error, ShunterError) else f"the SDK raised {type(error).__name__}"
        log(
            logging.ERROR, "tracing_failed", error=f"no span is exported, because {problem}; check the OTEL_* variables"
        )
        return None


def _provider_with(exporter_names: list[str]) -> "TracerProvider":
    from opentelemetry.sdk.resources import SERVICE_NAME, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: "shunter"}))
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    installed = entry_points(group="opentelemetry_traces_exporter")
    for name in exporter_names:
        if name not in installed.names:
            raise ShunterError(f"the exporter {name!r} is not installed")
        exporter_class = installed[name].load()
        provider.add_span_processor(BatchSpanProcessor(exporter_class()))
    return provider


def _exporter_names() -> list[str]:
    """Return the names of the exporters' entry points. An OTLP endpoint alone is enough to ask for export."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    default = "otlp" if _otlp_setting("ENDPOINT") else "none"
    names = (os.environ.get("OTEL_TRACES_EXPORTER") or default).lower().replace(",", " ").split()
    protocol = _otlp_setting("PROTOCOL") or "http/protobuf"
    otlp = _OTLP_EXPORTERS.get(protocol, protocol)
    return [otlp if name == "otlp" else name for name in names if name != "none"]


def _otlp_setting(name: str) -> str:
    value = os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return value.strip()
