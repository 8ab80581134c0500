from concurrent.futures import ThreadPoolExecutor

import pytest

from shunter import Client
from shunter.serving.private_redis import PrivateRedis
from tests.serving.inline import QUOTE, STREAM


@pytest.fixture(params=["direct", "sentinel"])
def url(request, redis_server):
    if request.param == "direct":
        yield redis_server.url
        return
    with PrivateRedis(f"sentinel monitor main 127.0.0.1 {redis_server.port} 1", sentinel=True) as sentinel:
        yield f"sentinel://127.0.0.1:{sentinel.port}/main"


def test_more_threads_than_connections_share_a_client_and_lose_no_submit(url, redis):
    with Client(url) as client, ThreadPoolExecutor(250) as threads:
        client.submit(QUOTE)
        redis.client_pause(1000)
        list(threads.map(client.submit, [QUOTE] * 250))
    assert redis.xlen(STREAM) == 251
