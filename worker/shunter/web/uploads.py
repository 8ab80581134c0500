"""ASGI middleware that bounds the size of a request's body, the time that it takes, and the memory of all bodies."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# An upload is given up when it is silent for this long, or falls this far behind the slowest rate.
READ_SECONDS = 10
SLOWEST_BYTES_PER_SECOND = 10_000
# The large bodies of open requests share this much memory.
MAX_BUFFERED_BYTES = 64 << 20
# uvicorn buffers this much for every connection anyway, so such a body never waits for room.
_SMALL_BYTES = 64 << 10


class UploadLimits:
    """Answers 413 to a body over `max_body` bytes, 408 to one that stalls, and 503 to one that finds no room."""

    def __init__(self, app: ASGIApp, max_body: int) -> None:
        self._app = app
        self._max_body = max_body
        self._room = _Room(max(MAX_BUFFERED_BYTES, max_body))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        length = Headers(scope=scope).get("content-length", "")
        declared = int(length) if length.isdecimal() else None
        if declared is not None and declared > self._max_body:
            refusal = JSONResponse({"detail": _too_large(self._max_body)}, 413)
            await refusal(scope, receive, send)
            return
        upload = _Upload(receive, declared or self._max_body, self._room)
        try:
            await self._app(scope, upload.receive, send)
        finally:
            self._room.release(upload.reserved)


class _Room:
    """The bytes that are still free for large bodies."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._released = asyncio.Event()

    async def reserve(self, size: int) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(READ_SECONDS):
                while self._free < size:
                    self._released.clear()
                    await self._released.wait()
        if self._free < size:
            raise HTTPException(503, "too many large bodies are being received; try again", {"Retry-After": "1"})
        self._free -= size

    def release(self, size: int) -> None:
        if size:
            self._free += size
            self._released.set()


class _Upload:
    """One request's body, of at most `max_size` bytes. It reserves all of them once it turns out to be large."""

    def __init__(self, receive: Receive, max_size: int, room: _Room) -> None:
        self._receive = receive
        self._max_size = max_size
        self._room = room
        self._received = 0
        self._seconds_left: float = READ_SECONDS
        self._is_complete = False
        self.reserved = 0

    async def receive(self) -> Message:
        if self._is_complete:  # A response that streams listens for the client to leave, for as long as it lasts.
            return await self._receive()
        if self._received > _SMALL_BYTES and not self.reserved:
            await self._room.reserve(self._max_size)
            self.reserved = self._max_size
        message = await self._receive_in_time()
        self._is_complete = not message.get("more_body")
        self._received += len(message.get("body", b""))
        if self._received > self._max_size:
            raise HTTPException(413, _too_large(self._max_size))
        return message

    async def _receive_in_time(self) -> Message:
        clock = asyncio.get_running_loop().time
        give_up = clock() + self._seconds_left
        try:
            async with asyncio.timeout_at(give_up):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, "the body stopped arriving, or came too slowly", {"Connection": "close"}) from None
        earned = len(message.get("body", b"")) / SLOWEST_BYTES_PER_SECOND
        self._seconds_left = min(give_up - clock() + earned, READ_SECONDS)
        return message


def _too_large(limit: int) -> str:
    return f"the body is larger than {limit:,} bytes"
