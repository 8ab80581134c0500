"""A question about two close scenes, in one process and through workers."""

import json
import time
from functools import cache

import pytest

from shunter import CatalogError, Client, NotMine, Request
from shunter.bundle.parts import Bundle
from shunter.catalog.loader import parse_catalog
from shunter.catalog.model import Catalog, Config, Scene
from shunter.compile.build import compile_catalog
from shunter.encoders.runtime import shared_encoder
from shunter.forgetting.erasure import forget
from shunter.forgetting.selection import Selection
from shunter.kinds.classifier import CHOICES, KINDS
from shunter.kinds.fit import fit_classifier
from shunter.labels.provenance import CLARIFIED
from shunter.router import CATALOG, Router
from shunter.serving.supervisor import Supervisor
from shunter.settings import Settings
from shunter.transport.traffic_sample import TrafficSample
from tests.answers.handlers import saying
from tests.answers.test_over_http import say
from tests.deliveries.catalogs import with_destinations
from tests.serving.inline import delivered, drain
from tests.serving.test_conversations import ManualWorker
from tests.workers import eventually

UNCLEAR = "air cargo from Porto to Frankfurt"
TIE = "how do I cancel"
OTHER = "chase the overdue invoices"
QUESTIONS = ("Quer dizer flight status ou a price?", "Quer dizer a price ou flight status?")
FALLBACK = "agents.general"


@cache
def choices(encoder):
    return fit_classifier(KINDS[CHOICES], {}, encoder)


def clarifying(bundle, seconds=120):
    titled = with_destinations(bundle, quoting={"title": "a price"})
    catalog = json.loads(titled.parts[CATALOG])
    catalog["config"]["clarify"] = {"question": "Quer dizer {A} ou {B}?", "seconds": seconds}
    return Bundle.of({**titled.parts, CHOICES: choices(shared_encoder(bundle)), CATALOG: json.dumps(catalog).encode()})


@pytest.fixture(scope="module")
def asking(bundle):
    return Router(clarifying(bundle))


@pytest.fixture(scope="module")
def impatient(bundle):
    return Router(clarifying(bundle, seconds=0.001))


@pytest.fixture(scope="module")
def shop(home):
    """A small catalogue, whose gate routes `TIE` when it may not ask."""
    examples = {
        "cancel_order": "cancel my order|I want to cancel the order I placed|please stop my order before it ships|"
        "I no longer want the items I ordered|call off my purchase",
        "cancel_subscription": "cancel my subscription|I want to end my monthly plan|stop billing me every month|"
        "please terminate my membership|do not renew my plan",
        "track_order": "where is my order|has my parcel shipped|track my package|when will my delivery arrive",
        "quote": "how much is sea freight to Santos|price of air freight to Oslo|quote me a container to Lima|"
        "what does shipping a pallet cost|freight rates to Tokyo please",
    }
    scenes = [Scene(name=name, examples=texts.split("|")) for name, texts in examples.items()]
    return compile_catalog(Catalog(config=Config(clarify=True), scenes=scenes), Settings())


def send(*texts):
    with Client() as client:
        return client.submit_many(Request("", text, conversation="c", wants_answer=True) for text in texts)


def texts_in(redis, queue):
    return [message["text"] for message in delivered(redis, queue)]


def waiting(redis):
    return redis.keys("shunter:conversation:waiting:*") + redis.keys("shunter:conversations:due")


@pytest.mark.parametrize(
    ("answer", "scene"),
    [
        ("The first one.", 0),
        ("2", 1),
        ("a segunda, por favor", 1),
        ("دومی", 1),
        ("the second one, my customer keeps asking me about it", 1),
        ("a price", "quoting"),
        ("I want to know what it would cost", "quoting"),
        ("whether the plane has landed", "flight_status"),
        ("neither of these", None),
        ("3", None),
        ("no, not the first one", None),
        ("it is not about a price", None),
        ("first, chase the overdue invoice", None),
        ("my second invoice is overdue, chase the payment", None),
        (UNCLEAR, None),
    ],
)
def test_an_answer_picks_a_scene_for_the_original_or_is_a_new_request(asking, answer, scene):
    asked = asking.route(UNCLEAR, conversation=answer, meta={"plan": "gold"})
    assert (asked.question.text in QUESTIONS, asked.scene, asked.queue) == (True, None, FALLBACK)
    if isinstance(scene, int):
        scene = asked.question.scenes[scene]
    decision = asking.route(answer, conversation=answer)
    assert decision.question is None
    if scene:
        assert (decision.scene, decision.text, decision.meta) == (scene, UNCLEAR, {"plan": "gold"})
        assert decision.clarification.answer == answer
        assert asking.route("are you sure?", conversation=answer).scene == scene
    else:
        assert (decision.text, decision.clarification) == (answer, None)


def test_a_tie_gets_a_question_though_the_gate_would_route_it_and_a_word_of_a_title_answers_it(shop):
    router = Router(shop)
    assert router.route(TIE).scene
    assert router.route("has my package shipped yet", conversation="clear").scene == "track_order"
    answers = {
        "the order one": "cancel_order",
        "subscription please": "cancel_subscription",
        "my membership": "cancel_subscription",
        "where is my order": None,
        "not the order": None,
        "order and subscription": None,
        TIE: None,
    }
    for answer, scene in answers.items():
        assert set(router.route(TIE, conversation=answer).question.scenes) == {"cancel_order", "cancel_subscription"}
        decision = router.route(answer, conversation=answer)
        assert (decision.scene if decision.clarification else None) == scene, answer


def test_a_title_never_turns_a_place_into_the_other_scene(shop):
    titles = {"cancel_order": {"title": "second thoughts"}, "cancel_subscription": {"title": "plan about to renew"}}
    router = Router(with_destinations(shop, **titles))
    for answer, scene in [("I was asking about the first", None), ("Second thoughts.", "cancel_order")]:
        assert router.route(TIE, conversation=answer).question.scenes == tuple(titles)
        assert router.route(answer, conversation=answer).scene == scene


def test_a_question_offers_the_scenes_of_its_turn_before_the_earlier_topic(shop):
    router = Router(shop)
    for text in ("how much is sea freight to Santos", "900 kg"):
        assert router.route(text, conversation="c").scene == "quote"
    assert set(router.route(TIE, conversation="c").question.scenes) == {"cancel_order", "cancel_subscription"}


def test_nothing_is_asked_out_of_scope_or_where_nobody_would_hear_it(asking):
    assert asking.route("give me a good recipe for pancakes", conversation="pancakes").question is None
    assert asking.route(UNCLEAR).question is None
    assert asking.decide([Request("1", UNCLEAR, conversation="submitted")])[0].question is None
    asking.hold("held", None)
    assert asking.route(UNCLEAR, conversation="held").question is None


def test_a_late_answer_is_a_new_request_and_gets_no_second_question(impatient):
    for late in ("2", UNCLEAR):
        assert impatient.route(UNCLEAR, conversation=late).question
        time.sleep(0.01)
        decision = impatient.route(late, conversation=late)
        assert (decision.text, decision.question) == (late, None)


@pytest.mark.parametrize(
    ("value", "question"),
    [
        ("true", "Do you mean a or b?"),
        ("false", None),
        ('"{A} oder {B}?"', "a oder b?"),
        ("{seconds: 5}", "Do you mean a or b?"),
    ],
)
def test_the_setting_has_short_forms(tmp_path, value, question):
    config = parse_catalog(tmp_path, {tmp_path / "catalog.yaml": f"format: 1\nclarify: {value}"}).config
    assert (config.clarify and config.clarify.wording("a", "b")) == question


def test_only_a_catalogue_that_asks_has_the_classifier_of_choices(bundle, shop):
    assert CHOICES in shop.parts
    assert CHOICES not in bundle.parts
    assert not {"choice", "question"} & {layer.name for layer in Router(bundle).layers}


def test_a_question_without_places_for_the_scenes_is_refused(tmp_path):
    with pytest.raises(CatalogError, match="a place for each scene"):
        parse_catalog(tmp_path, {tmp_path / "catalog.yaml": "format: 1\nclarify: Which one?"})


def test_the_chosen_agent_answers_the_original_and_the_choice_is_kept_to_learn(deploy, bundle, agents, redis, settings):
    client = deploy(clarifying(bundle))
    agents(quoting=lambda job: job.reply(f"USD 9 for {job.text}"))
    for _ in range(2):
        assert client.ask(UNCLEAR, id="asked", conversation="c").text in QUESTIONS
    for _ in range(2):
        answer = client.ask("the price one", id="answered", conversation="c")
        assert (answer.text, answer.decision.clarification.id) == (f"USD 9 for {UNCLEAR}", "asked")
    assert not waiting(redis)
    assert not redis.exists(FALLBACK)
    sample = TrafficSample(redis, settings)
    [label] = eventually(lambda: [one for one in sample.read() if one.uses.teaches])
    assert (label.text, label.scene, label.source) == (UNCLEAR, "quoting", CLARIFIED)


@pytest.mark.parametrize("restarts", [False, True])
def test_any_other_turn_sends_the_original_to_the_fallback_first(asking, settings, redis, restarts):
    for text in (UNCLEAR, "neither", UNCLEAR, OTHER):
        send(text)
        if restarts:
            drain(asking, settings)
    drain(asking, settings)
    assert texts_in(redis, FALLBACK) == [UNCLEAR, "neither", UNCLEAR]
    assert texts_in(redis, "agents.payment_follow_up") == [OTHER]
    assert not waiting(redis)


def test_an_unanswered_request_falls_back_and_can_still_be_rerouted(deploy, bundle, agents, redis):
    client = deploy(clarifying(bundle, seconds=0.001))

    def pass_on(job):
        job.hold()
        raise NotMine("quoting")

    agents(general=pass_on)
    assert client.ask(UNCLEAR, conversation="c").text in QUESTIONS
    assert eventually(lambda: texts_in(redis, "agents.quoting")) == [UNCLEAR]
    assert not waiting(redis)
    assert not redis.keys("shunter:conversation:hold:*")


def test_an_answer_that_races_the_time_limit_does_not_deliver_twice(impatient, settings, redis, monkeypatch):
    worker = ManualWorker("a", impatient, redis, settings)
    supervisor = Supervisor(redis, settings, lambda name: impatient)
    send(UNCLEAR)
    worker.handle()
    time.sleep(0.01)
    send("2")
    decide = impatient.turns.decide

    def expire_meanwhile(*arguments):
        supervisor.tick()
        return decide(*arguments)

    monkeypatch.setattr(impatient.turns, "decide", expire_meanwhile)
    worker.handle()
    assert [fields[b"text"].decode() for _, fields in redis.xrange("shunter:redeliveries")] == [UNCLEAR]
    assert (redis.keys("agents.*"), texts_in(redis, FALLBACK)) == ([FALLBACK.encode()], ["2"])


def test_forget_removes_the_request_that_waits_and_no_other(asking, settings, redis):
    earlier, asked = send("hello", UNCLEAR)
    drain(asking, settings)
    forget(Selection([earlier]), settings)
    assert waiting(redis)
    forget(Selection([asked]), settings)
    assert not waiting(redis)

    send(UNCLEAR)
    drain(asking, settings)
    assert waiting(redis)
    forget(Selection(conversations=["c"]), settings)
    assert not waiting(redis)


def test_send_says_that_its_answer_is_a_question(deploy, bundle, cli):
    deploy(clarifying(bundle))
    printed = cli("send", "--answer", "--conversation", "c", UNCLEAR)
    assert printed.out.strip() in QUESTIONS
    assert "next turn" in printed.err


def test_identical_chats_each_get_their_own_choice(deploy, bundle, agents, chat, redis):
    deploy(clarifying(bundle))
    agents(quoting=saying("USD 9"), flight_status=saying("Landed"))
    ana = []
    ben = []
    say(chat, ana, UNCLEAR)
    say(chat, ben, UNCLEAR)
    assert ana[-1]["content"] in QUESTIONS
    assert {say(chat, ben, "2"), say(chat, ana, "1")} == {"quoting", "flight_status"}
    assert not waiting(redis)
    assert not redis.exists(FALLBACK)
