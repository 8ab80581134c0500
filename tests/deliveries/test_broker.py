"""Celery and plain AMQP on a real RabbitMQ, and Celery on a second Redis."""

import json

import pytest
from kombu import Connection

from shunter import Client
from shunter.serving.private_redis import PrivateRedis
from tests.deliveries.catalogs import delivering
from tests.deliveries.rabbitmq import PrivateRabbitMq
from tests.deliveries.test_celery_task import AGENT
from tests.serving.inline import QUOTE, dead_letters, drain
from tests.serving.relaying import await_empty_outbox, relaying
from tests.workers import Worker, eventually

AMQP = {"deliver": "amqp", "broker": "our-rabbit"}
CELERY = {"deliver": "celery", "broker": "our-rabbit", "task": "agent.handle", "queue": "tasks"}


@pytest.fixture(scope="module")
def rabbitmq():
    with PrivateRabbitMq() as rabbitmq:
        yield rabbitmq


@pytest.fixture
def channel(rabbitmq):
    with Connection(rabbitmq.url) as connection:
        yield connection.default_channel


@pytest.fixture
def send(bundle, rabbitmq, settings, redis, monkeypatch):
    monkeypatch.setenv("SHUNTER_BROKER_OUR_RABBIT", rabbitmq.url)

    def send(destination, **request):
        router = delivering(bundle, quoting=destination)
        Client().submit(QUOTE, **request)
        drain(router, settings)
        with relaying(router, settings, delivery_attempts=2):
            await_empty_outbox(redis)

    return send


def test_a_plain_message_is_persistent_json_on_a_queue_that_is_declared_if_missing(send, rabbitmq):
    send(AMQP, id="r-1")
    [message] = rabbitmq.take("agents.quoting")
    assert (json.loads(message.body)["text"], message.headers) == (QUOTE, {"delivery_id": "r-1"})
    assert (message.message_id, message.delivery_mode, message.content_type) == ("r-1", 2, "application/json")


def test_a_plain_message_has_its_trace_as_a_header(send, rabbitmq):
    parent = f"00-{'1' * 32}-{'2' * 16}-01"
    send(AMQP, traceparent=parent)
    assert [message.headers["traceparent"] for message in rabbitmq.take("agents.quoting")] == [parent]


def test_an_existing_queue_keeps_its_arguments_and_puts_urgent_messages_first(send, rabbitmq, channel):
    channel.queue_declare("ranked", durable=True, auto_delete=False, arguments={"x-max-priority": 9})
    send(AMQP | {"queue": "ranked"}, id="x" * 256)
    send(AMQP | {"queue": "ranked"}, id="urgent", priority="high")
    assert [message.headers["delivery_id"] for message in rabbitmq.take("ranked")] == ["urgent", "x" * 256]


def test_a_message_that_no_queue_takes_is_not_counted_as_sent(send, rabbitmq, channel, redis):
    arguments = {"x-max-length": 0, "x-overflow": "reject-publish"}
    channel.queue_declare("full", durable=True, auto_delete=False, arguments=arguments)
    send(AMQP | {"queue": "full"})
    send(AMQP | {"exchange": "missing"})
    send(AMQP | {"exchange": "amq.topic", "queue": "desk.quoting"})
    errors = zip(dead_letters(redis), ["MessageNacked", "no exchange 'missing'", "no queue is bound"], strict=True)
    assert all(expected in letter.error for letter, expected in errors)
    channel.queue_declare("desk", auto_delete=False)
    channel.queue_bind("desk", "amq.topic", "desk.*")
    send(AMQP | {"exchange": "amq.topic", "queue": "desk.quoting"})
    assert len(rabbitmq.take("desk")) == 1


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("", "set SHUNTER_BROKER_OUR_RABBIT"),
        ("amqp://guest:hunter2/@127.0.0.1:{port}//", "set SHUNTER_BROKER_OUR_RABBIT"),
        ("amqp://guest:hunter2@127.0.0.1:{port}//", "ACCESS_REFUSED"),
    ],
)
def test_a_wrong_url_names_its_cause_and_not_its_password(send, rabbitmq, redis, monkeypatch, url, error):
    monkeypatch.setenv("SHUNTER_BROKER_OUR_RABBIT", url.format(port=rabbitmq.port))
    send(AMQP)
    [letter] = dead_letters(redis)
    assert (error in letter.error, "hunter2" in letter.error) == (True, False)


def test_a_celery_worker_on_rabbitmq_runs_the_task(send, rabbitmq, redis):
    send(CELERY, id="r-1")
    with Worker(command=(*AGENT, "-Q", "tasks"), AGENT_BROKER=rabbitmq.url):
        [decision], kwargs = json.loads(eventually(lambda: redis.lpop("handled")))
    assert (decision["delivery_id"], decision["text"], kwargs) == ("r-1", QUOTE, {})


def test_a_celery_worker_on_another_redis_runs_the_task(send, redis, monkeypatch):
    with PrivateRedis() as other:
        monkeypatch.setenv("SHUNTER_BROKER_OUR_RABBIT", other.url)
        send(CELERY | {"kwargs": {"text": "text"}, "global_keyprefix": "shop:"})
        options = {"AGENT_BROKER": other.url, "AGENT_TRANSPORT_OPTIONS": '{"global_keyprefix": "shop:"}'}
        with Worker(command=(*AGENT, "-Q", "tasks"), **options):
            assert json.loads(eventually(lambda: redis.lpop("handled"))) == [[], {"text": QUOTE}]
