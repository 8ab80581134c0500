"""An LLM for evaluations: it is asked each question only once, and its cost is counted."""

from dataclasses import replace

from shunter.bundle.parts import digest
from shunter.errors import LlmFailure
from shunter.llm.chat import Chat, Completion, RetryingChat, Schema
from shunter.llm.http_client import open_chat
from shunter.llm.reply import Answer, Check
from shunter.settings import Settings

# An LLM that has failed this many questions and answered none is asked no more.
_HOPELESS = 32


class RememberingChat:
    """A `Chat` that remembers every answer and every failure.

    Attributes:
        completions: What the server replied to each call, with the tokens that it counted.
    """

    def __init__(self, chat: Chat) -> None:
        self.model = chat.model
        self.completions: list[Completion] = []
        self._answers: dict[str, Answer] = {}
        self._failures: dict[str, LlmFailure] = {}
        self._chat = self._counting(chat) if isinstance(chat, RetryingChat) else chat

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        question = digest(user.encode())
        if question in self._answers:
            return self._answers[question]
        if question in self._failures:
            raise self._failures[question]
        if len(self._failures) >= _HOPELESS and not self._answers:
            raise list(self._failures.values())[-1]
        try:
            self._answers[question] = self._chat.ask(system, user, schema, deadline, usable)
        except LlmFailure as failure:
            self._failures[question] = failure
            raise
        return self._answers[question]

    def forget_failures(self) -> None:
        """Let the questions that failed be asked again."""
        self._failures = {}

    def _counting(self, chat: RetryingChat) -> RetryingChat:
        def complete(system: str, user: str, schema: Schema, deadline: float) -> Completion:
            completion = chat.complete(system, user, schema, deadline)
            self.completions.append(completion)
            return completion

        return replace(chat, complete=complete)


def open_remembering_chat(settings: Settings) -> RememberingChat | None:
    """Return the LLM that the settings name, or None if they name no server."""
    chat = open_chat(settings)
    return RememberingChat(chat) if chat else None
