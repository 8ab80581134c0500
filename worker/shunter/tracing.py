"""Carries a trace from a producer to an agent, as the `traceparent` of W3C Trace Context."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

TRACEPARENT = "traceparent"
_PROPAGATOR = TraceContextTextMapPropagator()


def traceparent_of(span: trace.Span) -> str | None:
    """Return the `traceparent` that names a span, or None if the span belongs to no trace."""
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier, trace.set_span_in_context(span))
    return carrier.get(TRACEPARENT)


def current_traceparent() -> str | None:
    """Return the `traceparent` of the caller's current span, or None if there is no span."""
    return traceparent_of(trace.get_current_span())


def checked_traceparent(text: str | None) -> str | None:
    """Return a `traceparent` in its standard form, or None if it is malformed. The standard says to ignore those."""
    if not text:
        return None
    return traceparent_of(trace.get_current_span(_PROPAGATOR.extract({TRACEPARENT: text})))


def parent_context(traceparent: str | None) -> context.Context:
    """Return the context in which a new span is a child of `traceparent` or, without one, of the current span."""
    return _PROPAGATOR.extract(trace_headers(traceparent), context.get_current())


def trace_headers(traceparent: str | None) -> dict[str, str]:
    """Return the headers that carry a trace on, in an HTTP call or a broker's message."""
    return {TRACEPARENT: traceparent} if traceparent else {}


def start_processing(
    tracer: trace.Tracer, queue: str, message_id: str, traceparent: str | None, system: str = "redis"
) -> trace.Span:
    """Start the span for processing one message, as OpenTelemetry's conventions for messaging describe it."""
    attributes = {
        "messaging.system": system,
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": queue,
        "messaging.message.id": message_id,
    }
    return tracer.start_span(f"process {queue}", parent_context(traceparent), trace.SpanKind.CONSUMER, attributes)


@contextmanager
def current_span(span: trace.Span) -> Iterator[None]:
    """Make a span current, and end it with the block. Exceptions are not recorded, as they may quote a request."""
    with trace.use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        yield


def mark_failed(span: trace.Span, kind: str) -> None:
    """Say on a span that its work failed, and with what kind of error."""
    span.set_attribute("error.type", kind)
    span.set_status(trace.StatusCode.ERROR)
