"""The connection to an LLM's server: posting a body, and deciding when to stop waiting and when to hang up.

A local server such as Ollama answers one call at a time, and aborts loading its model when the caller hangs up.
"""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future, wait
from functools import cache

import httpx

from shunter.errors import LlmFailure
from shunter.llm.chat import TransientFailure
from shunter.tls import https_context

# Far above a reply of any sensible token limit.
MAX_RESPONSE_BYTES = 1 << 20
# How long Ollama lets the loading of a model stall. One call is kept open this long after its caller has left.
LOAD_SECONDS = 300

Reply = tuple[httpx.Response, bytes]

# At INFO, httpx logs every call with its URL, which may hold a key.
logging.getLogger("httpx").setLevel(logging.WARNING)


class Connection:
    """Posts to one URL. A call times out once the server has answered no call for `timeout`. Threads may share it."""

    def __init__(self, url: httpx.URL, headers: dict[str, str], timeout: float) -> None:
        self._url = url
        self._timeout = timeout
        self._http = httpx.AsyncClient(headers=headers, timeout=None, verify=https_context())
        self._loop = _event_loop()
        self._last_answer = 0.0
        self._keeping_open = threading.Lock()

    def post(self, body: bytes, deadline: float) -> Reply:
        """Return the response and its content, or raise LlmFailure by `deadline`, which is a `time.time()`."""
        started = time.time()
        call = asyncio.run_coroutine_threadsafe(self._post(body), self._loop)
        while not call.done():
            give_up = min(deadline, max(started, self._last_answer) + self._timeout)
            if time.time() >= give_up:
                raise self._abandon(call, started, deadline)
            wait([call], give_up - time.time())
        return call.result()

    def _abandon(self, call: Future[Reply], started: float, deadline: float) -> LlmFailure:
        """Hang up, unless the server may be loading its model for this call. Return the failure to raise."""
        is_silent = self._last_answer < started
        if is_silent and self._keeping_open.acquire(blocking=False):
            call.add_done_callback(lambda _: self._keeping_open.release())
            self._loop.call_soon_threadsafe(self._loop.call_later, LOAD_SECONDS, call.cancel)
        else:
            call.cancel()
        if not is_silent and time.time() >= deadline:
            return LlmFailure("deadline", "the LLM was busy with other calls until the request's deadline")
        return LlmFailure("timeout", "the LLM did not answer in time; see SHUNTER_LLM_TIMEOUT")

    async def _post(self, body: bytes) -> Reply:
        content = bytearray()
        try:
            async with self._http.stream("POST", self._url, content=body) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_RESPONSE_BYTES:
                        raise LlmFailure("invalid", "the LLM's response is over 1 MiB")
        except httpx.HTTPError as error:
            raise _unreachable(error) from None
        if response.is_success:
            self._last_answer = time.time()
        return response, bytes(content)


def _unreachable(error: httpx.HTTPError) -> TransientFailure:
    """Name the cause. Only an error in connecting is quoted, since others may repeat what the server sent."""
    cause = type(error).__name__
    if isinstance(error, httpx.ConnectError):
        cause = str(error) or cause
    advice = "check SHUNTER_LLM_URL"
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        advice += ", or name a private authority in SSL_CERT_FILE"
    return TransientFailure("connection", f"cannot reach the LLM ({cause}); {advice}")


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Return the loop that makes all of this process's calls. Unlike a thread's, a call on it can be cancelled."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="llm-calls", daemon=True).start()
    return loop
