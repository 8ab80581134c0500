from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from shunter.http.app import create_app
from shunter.web.server import listen, serving
from tests.workers import eventually


def test_at_shutdown_a_stored_request_gets_its_202_and_another_wait_is_told_to_retry(settings, redis):
    call = partial(httpx.request, timeout=60, trust_env=False)
    with ThreadPoolExecutor() as pool:
        with serving(create_app(settings), listen("127.0.0.1", 0, None, ""), timeout_graceful_shutdown=0.1) as url:
            one = pool.submit(call, "POST", f"{url}/v1/requests?wait=50", json={"id": "a", "text": "hi"})
            several = pool.submit(call, "POST", f"{url}/v1/requests?wait=50", json=[{"id": "b", "text": "hi"}])
            waiting = pool.submit(call, "GET", f"{url}/v1/decisions/c?wait=50")
            eventually(lambda: {name[-1:] for name in redis.pubsub_channels()} >= {b"a", b"b", b"c"})
        assert (one.result().status_code, one.result().json()) == (202, {"id": "a"})
        assert (several.result().status_code, several.result().json()) == (202, [{"id": "b"}])
        assert (waiting.result().status_code, waiting.result().headers["Retry-After"]) == (503, "1")
