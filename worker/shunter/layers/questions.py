"""Asking the LLM a layer's own question about a request, with personal data masked."""

import time

import orjson

from shunter.catalog.redaction import Redactor
from shunter.llm.chat import AskLlm, Chat, Schema, asking_about, deadline_or_default
from shunter.llm.reply import Answer
from shunter.messages import Request
from shunter.origin import origin_of
from shunter.reading.message import whole_text

# The fields of a question that quote the request.
_QUOTING = ("request", "sentence")


def asker(chat: Chat | None, request: Request, redact: Redactor, deadline: float | None) -> AskLlm | None:
    """Return a function that asks about the request, or None if there is no LLM or no time left."""
    ends = deadline_or_default(deadline)
    if chat is None or ends <= time.time():
        return None

    def ask(system: str, user: str, schema: Schema) -> Answer:
        question = orjson.loads(user)
        whole = whole_text(request.text, request.subject)
        question |= {field: redact.excerpt(question[field], whole) for field in _QUOTING if field in question}
        with asking_about(origin_of(request.id, request.conversation, request.meta), request.traceparent):
            return chat.ask(system, orjson.dumps(question).decode(), schema, ends)

    return ask
