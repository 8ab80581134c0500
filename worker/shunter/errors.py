"""Every error that Shunter raises on purpose. A message names the cause and the fix."""


class ShunterError(Exception):
    """The base of every error that Shunter raises on purpose. The command line prints it and exits with status 2."""


class CatalogError(ShunterError):
    """A catalogue, or a file given to it, cannot be used."""


class BundleError(ShunterError):
    """A bundle is missing, damaged or of a format that this release does not read."""


class InvalidMessage(ShunterError):
    """A request or result has a missing, malformed or oversized field."""


class UnknownCatalog(InvalidMessage):
    """No catalogue is in service under the name that a request or a command gave."""


class BacklogFull(ShunterError):
    """The request stream has reached its limit, so nothing was submitted."""


class DeadLettered(ShunterError):
    """The awaited request could not be decided or delivered. `shunter dead list` shows it."""


class AnswerFailed(ShunterError):
    """No answer will come, because the agent failed, no agent took the request, or its plan did not finish.

    Attributes:
        summary: What happened, without the agent's own words.
        detail: The error that the agent or its plan gave, or None.
    """

    def __init__(self, summary: str, detail: str | None = None) -> None:
        super().__init__(f"{summary}: {detail}" if detail else summary)
        self.summary = summary
        self.detail = detail


class UnknownRequest(ShunterError):
    """Redis holds no decision or plan under this id: there is none yet, or it has expired."""


class WaitTimeout(ShunterError, TimeoutError):
    """What was awaited did not happen in time. It may still happen."""


class EncoderFailure(ShunterError):
    """The encoder did not run, as when a hosted one is down. A router lets the request fall back instead."""

    def __init__(self, cause: Exception) -> None:
        # The cause's own message may quote a request or a key, so only its type is named.
        super().__init__(f"the encoder failed with {type(cause).__name__}")


class LlmFailure(ShunterError):
    """The LLM gave no usable answer. `kind` comes from a small fixed set, so it can label a metric."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
