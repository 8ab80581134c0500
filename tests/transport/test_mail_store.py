import asyncio
import random
from email.message import EmailMessage

import httpx
import pytest

from shunter import Agent, AsyncClient, Client
from shunter.errors import BacklogFull, InvalidMessage
from shunter.forgetting.erasure import forget
from shunter.forgetting.selection import Selection
from shunter.http.app import create_app
from shunter.transport.wire import read_request
from shunter.web.server import listen, serving
from tests.deliveries.catalogs import delivering
from tests.deliveries.endpoint import SECRET, Endpoint
from tests.serving.inline import QUOTE, delivered, drain
from tests.serving.relaying import await_empty_outbox, relaying


def mail_with(size):
    message = EmailMessage()
    message["From"] = "ana@acme.example"
    message.set_content(QUOTE)
    message.add_attachment(random.Random(0).randbytes(size), "application", "pdf", filename="order.pdf")
    return message.as_string()


MAIL = mail_with(300_000)


def handle_one(queue):
    """Return the text and the whole mail that an agent gets."""
    got = []

    def handler(job):
        agent.stop()
        got.extend([job.text, job.mail])

    agent = Agent(queue, handler)
    agent.run()
    return got


def test_ten_megabytes_of_attachments_are_held_once_and_reach_the_agent(settings, redis, router):
    mail = mail_with(10 << 20)
    with serving(create_app(settings), listen("127.0.0.1", 0, None, "")) as url:
        for _ in range(2):
            answer = httpx.post(f"{url}/v1/requests", json={"id": "r", "text": mail}, timeout=60, trust_env=False)
            assert answer.status_code == 202
            drain(router, settings)
    assert Client().wait("r").read == QUOTE
    assert [key.split(b":")[1] for key in redis.scan_iter() if redis.memory_usage(key) > 100_000] == [b"mail"]
    assert redis.llen("agents.quoting") == 1
    text, whole = handle_one("agents.quoting")
    assert "order.pdf" in text
    assert whole == mail.encode()


def test_an_agent_outside_redis_gets_the_whole_mail_or_a_flag_if_it_has_expired(settings, redis, bundle, monkeypatch):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", SECRET)
    with Endpoint() as endpoint:
        router = delivering(bundle, quoting={"deliver": "http", "url": endpoint.url})
        Client().submit(MAIL, id="expired")
        redis.delete(*redis.keys("shunter:mail:*"))
        asyncio.run(AsyncClient().submit(MAIL, id="kept"))
        drain(router, settings)
        with relaying(router, settings):
            await_empty_outbox(redis)
    sent = {call.decision["id"]: call.decision for call in endpoint.calls}
    assert sent["kept"]["text"] == MAIL
    assert sent["expired"]["flags"] == ["mail_expired"]


def test_send_keeps_the_attachments_of_a_mail_file(cli, settings, redis, router, tmp_path):
    mail = mail_with(100)
    (tmp_path / "a.eml").write_text(mail)
    cli("send", "--file", tmp_path / "a.eml", "--no-wait")
    drain(router, settings)
    assert handle_one("agents.quoting") == [QUOTE, mail.encode()]


def test_a_small_mail_travels_whole(settings, redis, router):
    mail = mail_with(1000)
    Client().submit(mail)
    drain(router, settings)
    assert delivered(redis, "agents.quoting")[0]["text"] == mail
    assert not redis.keys("shunter:mail:*")


def test_a_producers_own_field_named_mail_is_ignored():
    assert read_request({b"text": b"hi", b"mail": b"a-rather-long-address@customers.acme.example"}, "1").mail is None


def test_forget_finds_a_mail_whose_request_has_left_every_other_store(settings, redis):
    for customer in (1, 2):
        Client().submit(MAIL, meta={"customer": customer})
    redis.delete("shunter:requests")
    assert forget(Selection(meta=["customer=1"]), settings).removed["mails"] == 1
    [other] = redis.keys("shunter:mail:*")
    assert 0 < redis.ttl(other) <= settings.mail_ttl


def test_a_refused_request_leaves_no_mail_behind_and_spares_that_of_its_first_try(settings, redis):
    client = Client(max_backlog=1)
    client.submit(MAIL, id="first")
    stored = redis.keys("shunter:mail:*")
    for request_id in ("first", "second"):
        with pytest.raises(BacklogFull):
            client.submit(MAIL, id=request_id)
    with pytest.raises(InvalidMessage, match="the limit is 20,971,520"):
        client.submit(MAIL + "A" * (20 << 20))
    with pytest.raises(InvalidMessage, match="the limit is 262,144"):
        client.submit("no mail " * 40_000)
    assert redis.keys("shunter:mail:*") == stored
