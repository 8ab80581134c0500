import asyncio
import inspect

import pytest

from docs.generate import public_members
from shunter import AsyncClient, BacklogFull, Client, DeadLettered, InvalidMessage, WaitTimeout
from shunter.serving.private_redis import PrivateRedis
from shunter.transport.connection import connect
from shunter.transport.wire import read_request
from tests.serving.inline import consuming

QUOTE = "quote air freight to Oslo"


@pytest.fixture(autouse=True)
def no_rechecks(monkeypatch):
    """Only Redis can wake a waiter in these tests."""
    monkeypatch.setattr("shunter.async_client._RECHECK_SECONDS", 3600)


async def until(look):
    async with asyncio.timeout(60):
        while not look():
            await asyncio.sleep(0.02)


def run(scenario, **options):
    async def with_client():
        async with AsyncClient(**options) as client, asyncio.timeout(50):
            return await scenario(client)

    return asyncio.run(with_client())


def test_it_has_every_method_of_the_client_with_the_same_arguments():
    ours = public_members(AsyncClient)
    for name, method in public_members(Client).items():
        assert inspect.signature(ours[name]).parameters == inspect.signature(method).parameters
        assert inspect.iscoroutinefunction(ours[name]) or name in ("watch", "stream", "follow")


def test_submits_at_the_same_time_keep_their_order_and_fail_alone(redis):
    texts = ["one", " ", "two", "three", "four"]
    outcomes = run(
        lambda client: asyncio.gather(*(client.submit(text, meta=text) for text in texts), return_exceptions=True),
        max_backlog=3,
    )
    assert list(map(type, outcomes)) == [str, InvalidMessage, str, str, BacklogFull]
    assert [read_request(fields, "").meta for _, fields in redis.xrange("shunter:requests")] == ["one", "two", "three"]


def test_a_thousand_waiters_share_five_connections_send_nothing_and_are_all_woken(redis, settings, router):
    def lookups():
        return redis.info("commandstats").get("cmdstat_mget", {"calls": 0})["calls"]

    async def scenario(client):
        connections, before = len(redis.client_list()), lookups()
        ids = await client.submit_many([QUOTE] * 1000)
        waiting = asyncio.gather(*map(client.wait, ids))
        await until(lambda: lookups() >= before + 1000)
        await asyncio.sleep(1)
        assert lookups() <= before + 3000
        assert len(redis.client_list()) <= connections + 5
        with consuming(router, settings):
            assert [decision.id for decision in await waiting] == ids
        await until(lambda: not redis.pubsub_channels())

    run(scenario)


def test_a_waiter_hears_of_a_decision_made_while_its_connection_was_down(redis, settings, router):
    async def scenario(client):
        waiting = asyncio.ensure_future(client.wait(await client.submit(QUOTE)))
        await until(redis.pubsub_channels)
        redis.client_kill_filter(_type="pubsub")
        with consuming(router, settings):
            return await waiting

    assert run(scenario).scene == "quoting"


def test_a_waiter_outlasts_a_restart_of_the_redis_that_a_sentinel_names(settings, router):
    with (
        PrivateRedis() as master,
        PrivateRedis(f"sentinel monitor m 127.0.0.1 {master.port} 1", sentinel=True) as guard,
    ):
        direct = settings.model_copy(update={"redis_url": master.url})

        async def scenario(client):
            waiting = asyncio.ensure_future(client.wait("late"))
            await until(connect(direct).pubsub_channels)
            await asyncio.sleep(0.2)
            master.kill()
            await asyncio.sleep(0.5)
            master.start()
            await client.submit(QUOTE, id="late")
            with consuming(router, direct):
                return await waiting

        assert run(scenario, redis_url=f"sentinel://127.0.0.1:{guard.port}/m").scene == "quoting"


def test_waiting_ends_with_the_clients_errors(settings, router):
    async def scenario(client):
        id = await client.submit(QUOTE, repo="nowhere")
        with pytest.raises(WaitTimeout, match="still stands"):
            await client.wait(id, timeout=0.05)
        waiting = asyncio.ensure_future(client.wait_plan(id))
        with consuming(router, settings), pytest.raises(DeadLettered, match="unknown repo"):
            await waiting

    run(scenario)


def test_watch_follows_decisions(redis, settings, router):
    async def scenario(client):
        decisions = client.watch()
        first = asyncio.ensure_future(anext(decisions))
        await until(lambda: any(one["cmd"] == "xread" for one in redis.client_list()))
        with consuming(router, settings):
            assert await client.submit(QUOTE) == (await first).id
        await decisions.aclose()

    run(scenario)
