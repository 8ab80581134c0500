"""An answer as it arrives, for threads and for asyncio. The two differ only in how they wait."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing, closing
from typing import Self

import redis

from shunter.errors import WaitTimeout
from shunter.messages import Answer, Decision, Restart
from shunter.transport.answer_reader import AnswerReader, Update
from shunter.transport.blocking_waits import BlockingWaits
from shunter.transport.wakeups import Wakeups

# An agent that writes to Redis itself may wake nobody, so a reader also looks after this many seconds of silence.
_RECHECK_SECONDS = 1


class _Reading:
    """What the two streams share."""

    def __init__(self, reader: AnswerReader, timeout: float) -> None:
        self.id = reader.id
        self.position = reader.after
        self._reader = reader
        self._timeout = timeout
        self._outage: Exception | None = None

    @property
    def decision(self) -> Decision | None:
        """The request's latest decision, or None if there is none yet."""
        return self._reader.decision

    def _read(self) -> list[Update]:
        """Return the new updates. While Redis is away there are none, so that a stream outlasts its restart."""
        self._outage = None
        try:
            return self._reader.read()
        except (redis.ConnectionError, redis.TimeoutError) as error:
            self._outage = error
            return []

    def _pieces_of(self, updates: list[Update]) -> Iterator[str | Restart]:
        for update in updates:
            if update.restarts:
                # A reader that stops between the two has no text, and so must be given the new text in full.
                self.position = None
                yield Restart()
            self.position = update.position
            if update.text:
                yield update.text

    def _answer(self) -> Answer:
        """Return the answer after the last read. Raises AnswerFailed, or WaitTimeout if it has not ended."""
        if self._reader.has_ended:
            return self._reader.answer()
        if self._outage:
            cause = "Redis is unavailable"
        elif self.decision is None:
            cause = "it is not decided yet; `shunter status` shows whether workers are running"
        elif self.decision.queue:
            cause = f"it went to {self.decision.queue}, where no agent has finished it"
        else:
            cause = "agents have not finished all of its parts"
        raise WaitTimeout(f"no whole answer to {self.id!r} within {self._timeout:g} s: {cause}")


class AnswerStream(_Reading):
    """An iterator over the pieces of an answer. Get it from `Client.stream` or `Client.follow`.

    Each item is a string, or a `Restart` if the pieces so far must be discarded. Iterating raises what `Client.ask`
    does.

    Args:
        reader: The client's reader of the answer.
        timeout: The most seconds to wait for the whole answer.
        waits: The client's subscriptions.

    Attributes:
        id: The request's id.
        position: Where the stream is. Give it to `Client.follow` as `after` to go on from there.
    """

    def __init__(self, reader: AnswerReader, timeout: float, waits: BlockingWaits) -> None:
        super().__init__(reader, timeout)
        self._pieces = self._follow(waits)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str | Restart:
        return next(self._pieces)

    def answer(self) -> Answer:
        """Wait for the rest of the answer.

        Returns:
            The whole answer.
        """
        for _ in self:
            pass
        return self._answer()

    def close(self) -> None:
        """Stop reading before the end. The agent carries on."""
        self._pieces.close()

    def _follow(self, waits: BlockingWaits) -> Generator[str | Restart, None, None]:
        with closing(waits.changes(self._reader.keys, self._timeout)) as changes:
            for _ in changes:
                yield from self._pieces_of(self._read())
                if self._reader.has_ended:
                    break
        self._answer()


class AsyncAnswerStream(_Reading):
    """`AnswerStream` for `async for`. Get it from `AsyncClient.stream` or `AsyncClient.follow`.

    Args:
        reader: The client's reader of the answer.
        timeout: The most seconds to wait for the whole answer.
        wakeups: The client's subscription.
        call: Runs a blocking read on one of the client's threads.
        submit: Submits the request, if that is yet to be done.

    Attributes:
        id: The request's id.
        position: Where the stream is. Give it to `AsyncClient.follow` as `after` to go on from there.
    """

    def __init__(
        self,
        reader: AnswerReader,
        timeout: float,
        wakeups: Wakeups,
        call: Callable[[Callable[[], list[Update]]], Awaitable[list[Update]]],
        submit: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        super().__init__(reader, timeout)
        self._wakeups = wakeups
        self._call = call
        self._submit = submit
        self._pieces = self._follow()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str | Restart:
        return await anext(self._pieces)

    async def answer(self) -> Answer:
        """Wait for the rest of the answer.

        Returns:
            The whole answer.
        """
        if not self._reader.has_ended:
            async for _ in self:
                pass
        return self._answer()

    async def aclose(self) -> None:
        """Stop reading before the end. The agent carries on."""
        await self._pieces.aclose()

    async def updates(self) -> AsyncGenerator[list[Update], None]:
        """Follow the answer in place of iterating, as a server does that passes it on.

        Returns:
            The changes that each look at Redis found. An empty list comes at least every second.
        """
        if self._submit:
            await self._submit()
        async with aclosing(self._wakeups.changes(self._reader.keys, self._timeout, _RECHECK_SECONDS)) as changes:
            async for _ in changes:
                yield await self._call(self._read)
                if self._reader.has_ended:
                    break
        self._answer()

    async def _follow(self) -> AsyncGenerator[str | Restart, None]:
        async with aclosing(self.updates()) as batches:
            async for updates in batches:
                for piece in self._pieces_of(updates):
                    yield piece
