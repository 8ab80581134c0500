"""Answers through the gateway: its own routes, and chat completions with OpenAI's client."""

import json
import threading
from itertools import count

import openai
import pytest
from a2a.types import Part

from shunter import NotMine
from shunter.http.app import create_app
from shunter.web.server import listen, serving
from tests.answers.a2a_agent import a2a_server, said
from tests.answers.handlers import LEGAL, saying

EVENTS = {"accept": "text/event-stream"}


def events(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, fields[name] = line.partition(": ")
        else:
            yield fields["event"], json.loads(fields["data"]), fields.get("id")
            fields = {}


def user(text):
    return {"role": "user", "content": text}


def say(chat, messages, text, **options):
    """Add a streamed turn to `messages`, and return the scene that answered it."""
    messages.append(user(text))
    chunks = list(chat.chat.completions.create(model="shunter", messages=messages, stream=True, **options))
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
    messages.append({"role": "assistant", "content": "".join(chunk.choices[0].delta.content or "" for chunk in chunks)})
    return chunks[-1].shunter["scene"]


def test_an_answer_comes_whole_or_as_events_that_resume(client, agents, http):
    go_on = threading.Event()

    def handle(job):
        job.stream("Wrong")
        go_on.wait(60)
        raise NotMine("finance")

    agents(legal=handle, finance=saying("One\n\u2028", "two"), claims=saying(then=OSError("disk")))
    with http.stream("POST", "/v1/answers", json={"text": LEGAL}, headers=EVENTS) as response:
        first = events(response)
        assert next(first)[1]["scene"] == "legal"
        _, piece, position = next(first)
    assert piece == {"text": "Wrong"}
    go_on.set()
    location = response.headers["location"]
    with http.stream("GET", location, headers=EVENTS | {"last-event-id": position}) as response:
        rest = list(events(response))
    assert [name for name, *_ in rest] == ["decision", "restart", "piece", "piece", "done"]
    assert rest[-1][1] == http.get(location).json()
    assert rest[-1][1]["text"] == "One\n\u2028two"
    assert http.get(location, params={"catalog": "acme"}).status_code == 422

    failed = http.post("/v1/answers", json={"text": "damage", "id": "d"})
    assert (failed.status_code, "disk" in failed.text) == (502, True)
    assert '"status":502' in http.get("/v1/answers/d", headers=EVENTS).text
    assert http.post("/v1/answers", json={"text": "other", "id": "d"}).status_code == 409
    assert http.post("/v1/answers?wait=0.05", json={"text": "duty"}).status_code == 504
    assert 'shunter_http_answers_total{result="failed"}' in http.get("/metrics").text


def test_openais_client_holds_a_streamed_conversation_that_changes_agent(deploy, bundle, running, agents, chat):
    async def quote(text, task):
        if "kg" in text:
            for index, piece in enumerate(["USD ", "410"]):
                await task.add_artifact([Part(text=piece)], "price", append=index > 0)
            await task.complete()
        else:
            await task.requires_input(said(task, "How heavy is it?"))

    server = running.enter_context(a2a_server(quote))
    deploy(bundle, quoting={"deliver": "a2a", "url": server.url})
    agents(flight_status=saying("It has ", "landed."))
    messages = [{"role": "system", "content": "Be brief."}]
    turns = ["how much is sea freight to Santos?", "900 kg", "has flight CX880 landed?", "are you sure?"]
    assert [say(chat, messages, text) for text in turns] == ["quoting"] * 2 + ["flight_status"] * 2
    assert [message["content"] for message in messages[2:7:2]] == ["How heavy is it?", "USD 410", "It has landed."]
    assert server.contexts[0].task_id == server.contexts[1].task_id

    unseen = [user("has flight LH400 landed yet?"), {"role": "assistant", "content": "Not yet."}]
    assert say(chat, unseen, "are you sure?") == "flight_status"


def test_users_with_the_same_opening_never_share_a_conversation(client, agents, chat):
    conversations = []

    def handle(job):
        conversations.append(job.decision.conversation)
        job.hold()
        job.reply("Which one?")

    agents(legal=handle)
    alone = []
    say(chat, alone, LEGAL)
    say(chat, alone, "revenue")
    assert conversations[0] == conversations[1]

    ana = []
    ben = []
    for messages, text in [(ana, LEGAL), (ben, LEGAL), (ben, "revenue"), (ana, "damage")]:
        assert say(chat, messages, text) == "legal"
    assert len(set(conversations[2:])) == 4

    say(chat, [], LEGAL, extra_headers={"X-Conversation-Id": "named"})
    assert say(chat, [], "revenue", extra_body={"conversation": "named"}) == "legal"


def test_a_hold_on_one_of_two_identical_chats_holds_neither(client, agents, chat):
    calls = count()

    def hold_the_first(job):
        if next(calls) == 0:
            job.hold()
        job.reply("Which one?")

    agents(legal=hold_the_first, finance=saying("Up."))
    ana = []
    ben = []
    say(chat, ana, LEGAL)
    say(chat, ben, LEGAL)
    assert say(chat, ben, "revenue") == "finance"


def test_a_chat_never_gets_the_a2a_context_of_another_with_its_history(deploy, running, chat):
    async def ask_back(text, task):
        await task.requires_input(said(task, "Which one?"))

    server = running.enter_context(a2a_server(ask_back))
    deploy(legal={"deliver": "a2a", "url": server.url})
    ana = []
    ben = []
    say(chat, ana, LEGAL)
    regenerated = ana.copy()
    say(chat, ana, "revenue")
    say(chat, ben, LEGAL)
    assert say(chat, regenerated, "revenue") == say(chat, ben, "damage") == "legal"
    contexts = [context.context_id for context in server.contexts]
    assert contexts[0] == contexts[1]
    assert len(set(contexts[1:])) == 4
    assert server.contexts[-1].message.metadata["earlier_turns"][0]["text"] == LEGAL


def test_identical_chats_stay_with_an_agent_that_their_words_do_not_lead_to(deploy, bundle, agents, chat):
    brought = []

    def handle(job):
        brought.append([turn.reply for turn in job.decision.earlier_turns])
        job.reply("Yes.")

    deploy(bundle)
    agents(quoting=saying(then=NotMine("flight_status")), flight_status=handle)
    chats = [[], []]
    for text in ("how much is sea freight to Santos?", "are you sure?"):
        assert [say(chat, messages, text) for messages in chats] == ["flight_status"] * 2
    assert brought == [[], [], ["Yes."], ["Yes."]]


def test_a_completion_names_its_scene_and_is_given_once_for_a_key(client, agents, chat):
    seen = []
    agents(legal=lambda job: (seen.append(job.decision.meta), job.reply("Fine.")))
    content = [{"type": "text", "text": LEGAL}]
    options = {"user": "ana", "temperature": 0.2, "extra_headers": {"Idempotency-Key": "k"}}
    for _ in range(2):
        completion = chat.chat.completions.create(model="shunter", messages=[user(content)], **options)
        assert (completion.choices[0].message.content, completion.shunter["scene"]) == ("Fine.", "legal")
    assert seen == [{"user": "ana"}]
    assert [model.id for model in chat.models.list()] == [chat.models.retrieve("shunter").id]


@pytest.mark.parametrize("stream", [False, True])
def test_errors_have_openais_form(client, agents, chat, stream):
    calls = []

    def broken(job):
        calls.append(job)
        raise OSError("password=1")

    agents(legal=broken, finance=saying())
    picture = [{"type": "image_url", "image_url": {"url": "data:,"}}]
    for model, messages, status, cause in [
        ("gpt", [user(LEGAL)], 404, "does not exist"),
        ("shunter", [], 400, "role `user`"),
        ("shunter", [user(" ")], 400, "blank"),
        ("shunter", [user(picture)], 400, "only text"),
        ("shunter", [user(LEGAL)], 502, "the agent failed"),
        ("shunter", [user("revenue")], 502, "without a reply"),
    ]:
        with pytest.raises(openai.APIStatusError) as refusal:
            chat.chat.completions.create(model=model, messages=messages, stream=stream)
        assert (refusal.value.status_code, cause in refusal.value.body["message"]) == (status, True)
        assert "password" not in refusal.value.message
    assert len(calls) == 1


def test_a_wrong_token_has_openais_form(settings):
    app = create_app(type(settings)(http_token="right"))
    with serving(app, listen("127.0.0.1", 0, None, "")) as url, pytest.raises(openai.AuthenticationError) as refusal:
        openai.OpenAI(base_url=f"{url}/v1", api_key="wrong").models.list()
    assert refusal.value.code == "invalid_api_key"


def test_a_stream_that_restarts_ends_with_an_error_instead_of_joining_two_answers(client, agents, chat):
    go_on = threading.Event()

    def handle(job):
        job.stream("Wrong")
        go_on.wait(60)
        raise NotMine("finance")

    agents(legal=handle, finance=saying("Right"))
    chunks = chat.chat.completions.create(model="shunter", messages=[user(LEGAL)], stream=True)
    assert next(chunks).choices[0].delta.content == "Wrong"
    go_on.set()
    with pytest.raises(openai.APIError, match="the answer restarts"):
        next(chunks)
    assert chat.chat.completions.create(model="shunter", messages=[user(LEGAL)]).choices[0].message.content == "Right"
