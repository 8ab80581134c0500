import asyncio
import threading
from dataclasses import replace

import pytest

from shunter import AsyncAgent, ShunterError
from shunter.messages import to_json
from tests.plans.samples import decision


def queue_up(redis, count, **fields):
    messages = [replace(decision(f"r{number}"), text=str(number), **fields) for number in range(count)]
    redis.lpush("q", *map(to_json, messages))


def drain(redis, handler, **options):
    """Run an agent until its queue is empty and it has finished what it took."""

    async def scenario():
        agent = AsyncAgent("q", handler, **options)
        running = asyncio.create_task(agent.run())
        async with asyncio.timeout(50):
            while redis.exists("q", "q:leases") and not running.done():
                await asyncio.sleep(0.02)
            agent.stop()
            await running

    asyncio.run(scenario())


def test_many_jobs_run_at_once_on_one_thread_and_no_more_are_taken(redis):
    queue_up(redis, 300)
    together, threads, left = asyncio.Barrier(150), set(), set()

    async def handle(job):
        threads.add(threading.current_thread())
        await together.wait()
        left.add(redis.zcard("q:leases"))

    drain(redis, handle, concurrency=150)
    assert (threads, max(left), redis.keys("q*")) == ({threading.current_thread()}, 150, [])


def test_a_job_that_fails_or_is_cancelled_inside_harms_no_other(redis):
    queue_up(redis, 3)

    async def handle(job):
        if job.text != "2":
            raise (ValueError, asyncio.CancelledError)[int(job.text)]

    drain(redis, handle)
    assert (redis.llen("q:failed"), redis.keys("q:held:*")) == (2, [])


def test_a_step_is_reported_with_what_it_spent(redis, awaited, first_result):
    redis.lpush("q", to_json(awaited))

    async def handle(job):
        job.spend(calls=1)

    drain(redis, handle)
    assert (first_result().status, first_result().usage.calls) == ("done", 1)


def test_the_turns_of_a_conversation_keep_their_order(redis):
    queue_up(redis, 5, conversation="c")
    finished = []

    async def handle(job):
        await asyncio.sleep(0.1 if job.text == "0" else 0)
        finished.append(job.text)

    drain(redis, handle)
    assert finished == list("01234")


def test_every_message_in_hand_goes_to_another_agent_after_a_cancellation_and_not_before(redis):
    queue_up(redis, 3)
    taken, handled = [], []

    async def hang(job):
        taken.append(job.text)
        await asyncio.sleep(3600)

    async def hold_past_the_lease():
        running = asyncio.create_task(AsyncAgent("q", hang, lease=0.9).run())
        await asyncio.sleep(2.2)
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(hold_past_the_lease())
    drain(redis, lambda job: handled.append(job.text))
    assert sorted(taken) == sorted(handled) == list("012")


def test_a_queue_of_another_type_is_a_plain_error(redis):
    redis.set("q", "not a list")
    with pytest.raises(ShunterError, match="another type"):
        drain(redis, print)
