"""Agents whose replies show which attempt wrote them, and which stop halfway until the drill lets them go on."""

import asyncio
import sys
from uuid import uuid4

from redis import RedisError
from redis.asyncio import Redis

from shunter import AsyncAgent

HALFWAY = "drill:halfway"
GO_ON = "drill:go-on"
PIECES = 6


def whole_reply(text, attempt):
    return [f"{attempt}/{text.split()[-1]}/{number} " for number in range(PIECES)]


async def pieces(redis_url, text):
    async with Redis.from_url(redis_url) as redis:
        for number, piece in enumerate(whole_reply(text, uuid4().hex[:8])):
            if number == PIECES // 2:
                await _wait_halfway(redis, text)
            yield piece
            await asyncio.sleep(0.01)


async def _wait_halfway(redis, text):
    while True:
        try:
            await redis.sadd(HALFWAY, text)
            if await redis.exists(GO_ON):
                return
        except RedisError:
            pass
        await asyncio.sleep(0.2)


async def main(redis_url):
    async def handle(job):
        async for piece in pieces(redis_url, job.text):
            job.stream(piece)

    await asyncio.gather(*(AsyncAgent(queue, handle, lease=3).run() for queue in ("agents.legal", "agents.quoting")))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
