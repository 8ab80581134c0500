import json
import shutil
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import pytest
from celery import Celery

from shunter import Client
from shunter.agents.leased_queue import LeasedQueue
from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog, Config, Row
from shunter.catalog.samples import sample_folder
from shunter.catalog.writer import add_rows
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.vector_store import VectorStore
from shunter.errors import DeadLettered
from shunter.labels.label import Label, given_now
from shunter.labels.store import open_store
from shunter.learning.revision import revise
from shunter.messages import Artifact, Result, to_json
from shunter.origin import origin_of
from shunter.review.clusters import accept_as_examples, cluster, collect_requests
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from shunter.transport.traffic_sample import TrafficSample
from shunter.transport.wire import result_fields
from shunter_tasks.config import celery_config
from tests.checkouts import SHOP, write_files
from tests.deliveries.catalogs import with_destinations
from tests.row_files import write_rows
from tests.scripted_llm import ScriptedLlm, choose, refusing_url
from tests.serving.inline import QUOTE, consuming, delivered, drain
from tests.workers import eventually

MARK, OTHER = "zqxmarker", "zqxbystander"
CARD, ADDRESS = "4111 1111 1111 1111", "ann@example.com"
THEIRS = {"customer": {"id": 42}, "tier": "gold"}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(sample_folder("logistics"), tmp_path / "desk")


@pytest.fixture
def own_home(settings, home, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "encoders").symlink_to(home / "encoders")
    monkeypatch.setenv("SHUNTER_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def forget(cli, own_home):
    def run(*arguments):
        done = cli("forget", "--json", *arguments)
        assert done.code == 0, done.err
        return json.loads(done.out)

    return run


def places(word, redis, *folders):
    """Every Redis key and every file that has the word."""
    read = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"stream": redis.xrange,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"zset": lambda key: redis.zrange(key, 0, -1),
        b"none": lambda key: None,
    }
    keys = {key.decode() for key in redis.keys("*") if word in repr((key, read[redis.type(key)](key)))}
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return keys | {str(path) for path in files if word.encode() in path.read_bytes()}


def add_scene(folder, name, settings):
    (folder / "scenes" / f"{name}.yaml").write_text(f"name: {name}\npatterns: ['^{name}']\n{settings}\n")


def test_a_marked_text_is_masked_where_it_should_be_and_then_forgotten_by_every_store(
    folder, own_home, redis, start_worker, cli, forget, tmp_path
):
    settings, client = Settings(), Client()
    write_files(tmp_path / "shop", SHOP)
    with (folder / "catalog.yaml").open("a") as config:
        config.write("redact: [card, email]\nrepos: {shop: ../shop}\n")
    add_scene(folder, "hook", f"deliver: http\nurl: {refusing_url()}")
    add_scene(folder, "task", "deliver: celery\ntask: agent.run")
    add_scene(folder, "flow", "deliver: stream")
    add_scene(folder, "report", "reports: true")

    def send(text, **fields):
        text = f"{text} {MARK} {CARD}"
        decision = client.wait(client.submit(text, meta=THEIRS, **fields))
        assert decision.text == text
        return decision

    def repeat_the_request(call):
        return {"choices": [0]} if "entries" in call.user else choose(None, entities=call.request.split()[-3:])

    with ScriptedLlm(repeat_the_request) as llm:
        worker = start_worker(folder, **llm.env, SHUNTER_WEBHOOK_SECRET="A" * 32, SHUNTER_DELIVERY_BACKOFF=60)
        for text in ("hook", "task", "flow", "recommend a long novel", "what should I cook tonight", "sing me a song"):
            send(text)
        client.wait(client.submit(f"recommend a film {OTHER}", meta={"customer": {"id": 43}}))
        send(f"I am {ADDRESS}", conversation="chat", subject=f"about {ADDRESS}")
        client.reply("chat", f"noted, {MARK} at {ADDRESS}")
        client.wait(client.submit("and tell me a joke", conversation="chat"))
        client.outcome(send("the cart adds things up wrongly", repo="shop").id, files=["cart.py"])
        corrected = send("flow again")
        client.feedback(corrected.id, "finance")
        eventually(lambda: delivered(redis, "agents.finance"))
        client.correct(f"sing me a song {MARK} {CARD}", "finance")
        plan = send("report")
        large = Artifact("patch", content := MARK * 20_000, sha256(content.encode()).hexdigest())
        step = delivered(redis, "agents.report")[0]["delivery_id"]
        redis.xadd("shunter:results", result_fields(Result(step, "done", artifacts=(large,))))
        eventually(lambda: client.plan(plan.id).status == "done")
        redis.xadd("shunter:requests", {"text": MARK, "meta": json.dumps(THEIRS), "priority": "soon"})
        eventually(lambda: redis.xlen("shunter:dead"))
        worker.kill()
    assert any("entries" in call.user for call in llm.calls)
    assert any("earlier_turns" in call.user for call in llm.calls)
    assert not any("1111" in call.user or ADDRESS in call.user for call in llm.calls)
    client.submit(f"still waiting {MARK}", meta=THEIRS)
    redis.xadd("shunter:results", {"delivery_id": step, "status": "progress", "detail": MARK})
    redis.xadd("shunter:shadow", {"decision": redis.get(f"shunter:outcome:{corrected.id}")})
    redis.lpush("agents.flow:failed", redis.get(f"shunter:outcome:{corrected.id}"))

    catalog, sample = load_catalog(folder), TrafficSample(redis, settings)
    audited = [one for one in AuditSample(redis, settings).read() if "novel" in one.text]
    waiting = sample.read()
    cluster(collect_requests(catalog, sample, settings), catalog, settings, 0.65)
    accept_as_examples(
        folder, [Label(text=f"what should I cook tonight {MARK} {CARD}", scene="finance", source="")], settings
    )
    revise(folder, [label for label in waiting if "cook" not in label.text], settings).save()
    write_rows(folder / "traffic.jsonl", [audited[0].row()])
    open_store(folder, settings).put(Label.of(audited[0].row(), source) for source in ("offered", "audit"))
    assert cli("publish", "--catalog", folder).code == 0
    sample.record([replace(corrected, layer="llm")], catalog)
    client.correct(f"sing me a song {MARK} {CARD}", "finance")

    assert places("1111 1111", redis, folder, own_home).isdisjoint(
        {*map(str, [*folder.rglob("*"), *own_home.rglob("*")]), *map(bytes.decode, redis.keys("*sample*"))}
        | set(map(bytes.decode, [*redis.keys("*llm*"), *redis.keys("*changes*")]))
    )
    before, others = places(MARK, redis, folder, own_home), places(OTHER, redis, folder, own_home)
    arguments = ("--meta", "customer.id=42", "--catalog", folder, "--publish")
    preview = forget(*arguments, "--dry-run")
    assert places(MARK, redis, folder, own_home) == before

    removed = forget(*arguments)["removed"]
    assert places(MARK, redis, folder, own_home) == set()
    assert removed == preview["removed"]
    assert removed.keys() == {
        *("waiting requests", "results", "plans", "artifacts", "outbox", "dead letters", "shadow stream", "decisions"),
        *("agents' queues", "conversations", "LLM cache", "traffic sample", "corrections", "audit sample", "outcomes"),
        *("ended plans", "records of ids", "learned rows", "saved traffic", "examples", "review files", "Chroma"),
        *("cached fits", "earlier bundles", "cached bundles", "history"),
    }
    assert {place for place in others if not Path(place).is_relative_to(own_home / "chroma")} <= places(
        OTHER, redis, folder, own_home
    )
    assert load_catalog(folder).scenes == catalog.scenes
    assert forget(*arguments)["removed"] == {}


@pytest.mark.parametrize("count", [3, 1100])
@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_chromas_index_files_keep_none_of_the_processs_memory(count, options, own_home, settings, forget):
    encoder = prepare_encoder(Catalog(), Settings())
    collection = VectorStore(Settings()).collection("traffic", "desk", encoder)
    texts = [f"parcel {number}" for number in range(count)]
    vectors = collection.embed([*texts, MARK])
    assert forget("--text", MARK, *options)["removed"] == {"Chroma": 1}
    [lengths], [index] = (list(own_home.glob(f"chroma/*/{name}.bin")) for name in ("length", "data_level0"))
    assert not any(lengths.read_bytes())
    # Chroma first saves an index's vectors when it has a thousand.
    assert any(index.read_bytes()) == (count > 1000)
    assert (collection.embed(texts) == vectors[:-1]).all()
    assert collection.nearest(vectors[:1], 1) == [[("parcel 0", pytest.approx(1, abs=1e-3))]]


@pytest.mark.parametrize("selector", [["r1"], ["--conversation", "c1"], ["--meta", '{"Tier": "GOLD"}']])
def test_a_request_is_found_in_the_samples_after_its_decision_has_expired(selector, router, settings, redis, forget):
    client = Client()
    client.submit(f"recommend a novel {MARK}", id="r1", conversation="c1", meta=THEIRS)
    client.submit(f"and a film {OTHER}", id="r2", conversation="c2", meta={"tier": "silver"})
    drain(router, settings, decision_ttl=0)
    redis.delete("agents.general")
    others = places(OTHER, redis)
    removed = forget(*selector)["removed"]
    assert removed.keys() >= {"traffic sample", "audit sample", "conversations"}
    assert (places(MARK, redis), places(OTHER, redis)) == (set(), others)


def test_a_conversation_belongs_to_one_catalogue_and_an_id_to_the_fleet(bundle, settings, redis, forget):
    for name in ("acme", "zeta"):
        BundleRegistry(redis, Keys(settings.prefix, name)).publish(bundle)
        Client().submit(f"{MARK} {name}", id=name, conversation="c", catalog=name)
    assert "--name" in forget("--conversation", "c")["unreachable"][0]
    assert forget("--conversation", "c", "--name", "acme")["removed"] == {"waiting requests": 1}
    assert forget("zeta")["removed"] == {"waiting requests": 1}


@pytest.mark.parametrize("with_folder", [False, True])
def test_another_catalogues_requests_stay_under_review(with_folder, folder, own_home, redis, settings, forget):
    queues = {name: open_store(folder, Settings().for_catalog(name)) for name in (None, "acme", "zeta")}
    for name, queue in queues.items():
        sample = TrafficSample(redis, settings.for_catalog(name))
        sample.correct(MARK, None, origin_of(conversation="c"))
        queue.put(sample.read())
        sample.forget(sample.read())
    forget("--conversation", "c", "--name", "acme", *(["--catalog", folder] if with_folder else []))
    assert [name for name, queue in queues.items() if queue.waiting()] == [None, "zeta"]
    forget("--conversation", "c")
    assert [name for name, queue in queues.items() if queue.waiting()] == ["zeta"]


def test_an_id_is_found_under_a_name_that_is_not_published(settings, redis, forget):
    redis.xadd("shunter:dead", {"cause": "unknown_catalog", "id": "r1", "text": MARK, "catalog": "amce"})
    assert forget("r1")["removed"] == {"dead letters": 1}
    assert places(MARK, redis) == set()


def test_an_id_of_another_catalogue_keeps_its_results(router, settings, redis, forget):
    Client().submit(QUOTE, id="r1")
    drain(router, settings)
    redis.xadd("shunter:results", {"delivery_id": "r1", "status": "not_mine"})
    assert forget("r1", "--name", "acme")["removed"] == {}


def test_a_request_must_have_all_the_meta_values(router, settings, redis, forget):
    Client().submit(MARK, meta=THEIRS)
    assert forget("--meta", "tier=gold", "--meta", "customer.id=43")["removed"] == {}
    assert forget("--meta", "tier=gold", "--meta", "customer.id=42")["removed"] == {"waiting requests": 1}


def test_a_client_that_waits_is_told_and_the_next_turn_is_still_decided(router, settings, redis, forget):
    client = Client()
    first, second = (client.submit(text, conversation="c") for text in (MARK, QUOTE))
    forget(first)
    with pytest.raises(DeadLettered, match="forgotten"):
        client.wait(first)
    with consuming(router, settings):
        assert client.wait(second).scene == "quoting"


def test_an_example_of_unknown_origin_stays_until_its_text_is_named(folder, settings, redis, forget):
    path = folder / "scenes" / "own.yaml"
    path.write_text(
        f"name: own\nexamples:\n  # first\n  - keep me  # why\n  - |\n    two {MARK}\n    lines\nqueue: q\n"
    )
    done = forget(Client().submit(f"Two {MARK} lines"), "--catalog", folder)
    assert done["removed"] == {"waiting requests": 1}
    assert "1 example with the same text" in done["unreachable"][0]
    done = forget("--text", f"two {MARK} lines", "--catalog", folder)
    assert (done["removed"]["examples"], "`nearest`" in done["unreachable"][0]) == (1, True)
    assert path.read_text() == "name: own\nexamples:\n  # first\n  - keep me  # why\nqueue: q\n"


def test_a_scene_that_loses_all_its_examples_is_switched_off(folder, settings, forget):
    add_rows(folder, [Row(text=MARK, scene="own", conversation="c")])
    done = forget("--conversation", "c", "--catalog", folder)
    assert "own.yaml.off" in done["notes"][0]
    assert "own" not in load_catalog(folder).by_name
    assert (folder / "scenes" / "own.yaml.off").read_text() == "name: own\nexamples: []\n"


def test_samples_of_the_first_release_are_found_by_their_text(folder, settings, own_home, redis, forget):
    note = {"id": "a", "text": MARK, "scene": None, "source": "fallback", "expires": None}
    redis.xadd("shunter:sample:1:traffic", {"note": json.dumps(note)})
    collect_requests(load_catalog(folder), TrafficSample(redis, settings), Settings())
    redis.xadd("shunter:sample:1:traffic", {"note": json.dumps(note)})
    forget(Client().submit(MARK))
    assert places(MARK, redis, own_home) == set()


@pytest.mark.parametrize(
    "arguments", [[], ["--meta", "customer"], ["--meta", "{}"], [" "], ["\udcff"], ["r1", "--publish"]]
)
def test_a_vague_request_to_forget_is_refused(arguments, cli, settings):
    done = cli("forget", *arguments)
    assert (done.code, done.out) == (2, "")


def test_a_celery_task_is_removed_and_a_message_in_an_agents_hands_is_reported(
    router, bundle, settings, redis, forget, cli
):
    BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
    Client().submit(QUOTE, id="r1")
    drain(router, settings)
    assert LeasedQueue(redis, Keys(settings.prefix), "agents.quoting", "list", 60).take()
    with Celery(set_as_current=False) as app:
        app.conf.update(celery_config(settings), result_backend=None)
        app.send_task("shunter.route", [MARK, "r1"])
    done = cli("forget", "r1")
    assert "  waiting requests: 1\n" in done.out
    assert "1 message that agents or workers are handling" in done.out
    assert not redis.llen("shunter:tasks:route")


def test_a_queue_is_searched_although_an_earlier_bundle_delivered_it_by_webhook(
    router, bundle, settings, redis, forget
):
    for one in (with_destinations(bundle, quoting={"deliver": "http", "url": refusing_url()}), bundle):
        BundleRegistry(redis, Keys(settings.prefix)).publish(one)
    Client().submit(QUOTE, id="r1")
    drain(router, settings)
    assert forget("r1")["removed"]["agents' queues"] == 1


def test_the_failed_messages_of_an_agent_outside_redis_are_searched(router, bundle, settings, redis, forget):
    hooked = with_destinations(bundle, quoting={"deliver": "http", "url": refusing_url()})
    BundleRegistry(redis, Keys(settings.prefix)).publish(hooked)
    redis.lpush("agents.quoting:failed", to_json(router.route(MARK)))
    assert forget("--text", MARK)["removed"] == {"agents' queues": 1}


def test_a_name_that_is_not_published_is_pointed_out(bundle, settings, redis, forget):
    BundleRegistry(redis, Keys(settings.prefix, "acme")).publish(bundle)
    done = forget("--conversation", "c", "--name", "acne")
    assert done["notes"] == ["No catalogue is published as 'acne'; did you mean 'acme'?"]
    assert "Agents' queues" in done["unreachable"][0]
    assert forget("--conversation", "c", "--name", "acme")["notes"] == []


def test_an_id_leads_to_a_masked_correction_under_another_name(bundle, logistics, settings, redis, forget):
    config = logistics.config.model_copy(update={"redact": Config(redact=["card"]).redact})
    masking = Bundle.of({**bundle.parts, "catalog.json": to_json(logistics.model_copy(update={"config": config}))})
    BundleRegistry(redis, Keys(settings.prefix, "acme")).publish(masking)
    Client().correct(f"{MARK} {CARD}", "finance", catalog="acme")
    forget(Client().submit(f"{MARK} {CARD}", catalog="acme"))
    assert places(MARK, redis) == set()


def test_the_bundle_in_service_stays_until_another_replaces_it(bundle, logistics, settings, own_home, redis, forget):
    registry, cache = BundleRegistry(redis, Keys(settings.prefix)), BundleCache(own_home / "bundles")
    marked = Bundle.of({**bundle.parts, "catalog.json": to_json(logistics.model_copy(update={"rejects": (MARK,)}))})
    for one in (bundle, marked):
        registry.publish(cache.put(one, one.version))
    done = forget("--text", MARK)
    assert (done["removed"], registry.current()) == ({}, marked.version)
    assert "The bundle in service" in done["unreachable"][0]
    registry.publish(bundle)
    assert forget("--text", MARK)["removed"] == {"earlier bundles": 1, "cached bundles": 1}
    assert places(MARK, redis, own_home) == set()
    assert cache.get(bundle.version)
    assert registry.fetch(bundle.version, BundleCache(own_home / "fresh")).version == bundle.version


def test_bundles_that_may_hold_a_learned_rows_vector_go_as_soon_as_they_can(folder, settings, redis, forget, cli):
    registry = BundleRegistry(redis, Keys(settings.prefix))
    for text in (MARK, OTHER):
        revise(folder, given_now([Label(text=text, scene="finance", source="traffic")]), Settings()).save()
        cli("publish", "--catalog", folder)
    done = forget("--text", MARK, "--catalog", folder)
    assert (done["removed"]["earlier bundles"], registry.earlier()) == (1, [])
    assert "the text or its vector" in done["unreachable"][0]
    cli("publish", "--catalog", folder)
    done = forget("--text", MARK, "--catalog", folder)
    assert (done["removed"], registry.earlier()) == ({"earlier bundles": 1}, [])
    assert not any("vector" in line for line in done["unreachable"])
