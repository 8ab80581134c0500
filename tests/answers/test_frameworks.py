"""The examples of docs/how-to/get-answers.md, with the frameworks' fake models."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from pydantic_ai.models.test import TestModel as FakeModel

from shunter.agents.queue_consumer import QueueConsumer
from shunter.web.server import listen, serving
from tests.answers.handlers import QUOTE
from tests.docs.pages import ROOT, blocks

REPLY = "That is USD 410."


def example(library):
    [code] = [block.code for block in blocks(ROOT / "docs/how-to/get-answers.md") if f"from {library}" in block.code]
    return code


@pytest.fixture
def run_agent(monkeypatch):
    """Run an example on a thread until the test ends, and return its names."""
    consumers = []
    renewing = QueueConsumer.renewing_leases
    monkeypatch.setattr(QueueConsumer, "renewing_leases", lambda self: consumers.append(self) or renewing(self))

    def run(library, model):
        names = {"model": model}
        runs.append(threads.submit(exec, example(library), names))
        return names

    runs = []
    with ThreadPoolExecutor() as threads:
        yield run
        for consumer in consumers:
            consumer.stopping.set()
    for each in runs:
        each.result()


def talk(client):
    pieces = list(client.stream(QUOTE, conversation="c"))
    assert len(pieces) > 1
    assert "".join(pieces) == client.ask("freight by air", conversation="c").text == REPLY


def test_pydantic_ai_streams_and_remembers(client, run_agent):
    names = run_agent("pydantic_ai", FakeModel(custom_output_text=REPLY))
    talk(client)
    assert [message.parts[-1].content for message in names["histories"]["c"]] == [QUOTE, REPLY, "freight by air", REPLY]


def test_langgraph_streams_and_remembers(client, run_agent):
    names = run_agent("langgraph", FakeListChatModel(responses=[REPLY]))
    talk(client)
    state = names["graph"].get_state({"configurable": {"thread_id": "c"}})
    assert [message.text for message in state.values["messages"]] == [QUOTE, REPLY, "freight by air", REPLY]


def test_the_a2a_server_asks_and_answers(deploy, running):
    names = {}
    exec(example("a2a"), names)
    url = running.enter_context(serving(names["app"], listen("127.0.0.1", 0, None, "")))
    client = deploy(quoting={"deliver": "a2a", "url": url})
    replies = [client.ask(text, conversation="c").text for text in (QUOTE, "900 kg")]
    assert replies == ["How much does it weigh?", REPLY]


def test_the_producers_examples_print_the_answer(client, agents, http, capsys):
    agents(quoting=lambda job: job.reply(REPLY), general=lambda job: job.reply(REPLY))
    exec(example("shunter import Client"), {})
    exec(example("openai").replace("http://127.0.0.1:8080", str(http.base_url)), {})
    assert capsys.readouterr().out == f"quoting {REPLY}\n{REPLY}quoting {REPLY}\n"
