"""The logic behind the review page. The requests are model-written."""

import sqlite3
import time
from contextlib import ExitStack, closing

import pytest
from redis import RedisError

from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.rows import read_rows
from shunter.demo.deployment import TRAFFIC
from shunter.errors import InvalidMessage, ShunterError
from shunter.labels import store
from shunter.labels.store import store_path
from shunter.learning.audit import Audit
from shunter.messages import Decision
from shunter.origin import meta_hash
from shunter.review.labelling.workspace import Reply, open_workspace
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.learning import live_traffic
from tests.workers import eventually

ROWS = [Row(text=text, scene=None) for text in ("card 4111 is blocked", "rates to the moon", "who won the match")]
SCENES = {row.text: row.scene for row in live_traffic.TRAFFIC}


@pytest.fixture
def start(folder, settings):
    with ExitStack() as stack:
        yield lambda rows=ROWS: stack.enter_context(open_workspace(folder, settings, rows))


@pytest.fixture
def decide(redis, settings):
    def record(texts, catalog="v", scene="email"):
        fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": catalog, "layer": "fuzzy", "scene": scene}
        AuditSample(redis, settings).record([Decision(text=text, **fields) for text in texts], 0.03)

    return record


def label_all(workspace, scenes_of, reviewer="ann"):
    seen = []
    while task := workspace.next_task(reviewer):
        seen.append(task)
        workspace.answer(reviewer, Reply(task.id, scenes_of(task.request.text)))
    return seen


def test_two_people_get_different_requests_even_from_two_servers_and_undo_only_their_own(start):
    one, other = start(), start()
    ann, bob = one.next_task("ann"), other.next_task("bob")
    assert one.next_task("ann") == ann != bob
    one.answer("ann", Reply(ann.id, ("email",)))
    other.answer("bob", Reply(bob.id, ()))
    one.undo("ann")
    assert {item.id for item in label_all(one, lambda _: ())} - {ann.id, bob.id}
    assert start().overview().labelled == 3
    with pytest.raises(InvalidMessage, match="nothing to undo"):
        one.undo("cid")


def test_answers_undo_and_the_request_on_screen_survive_a_restart(start):
    before = start()
    first = before.next_task("ann")
    before.answer("ann", Reply(first.id, ("email",)))
    on_screen = before.next_task("ann")
    after = start()
    after.answer("ann", Reply(on_screen.id, None))
    assert after.overview().labelled == 1
    for item in (on_screen, first):
        after.undo("ann")
        assert after.next_task("ann").request.text == item.request.text


def test_what_was_edited_out_or_skipped_is_not_on_disk(start, folder, settings):
    workspace = start(ROWS[:1])
    item, path = workspace.next_task("ann"), store_path(folder, settings)
    workspace.answer("ann", Reply(item.id, None))
    assert b"4111" not in path.read_bytes()
    workspace.answer("ann", Reply(item.id, ("finance",)))
    workspace.undo("ann")
    workspace.answer("ann", Reply(item.id, ("finance",), text="card is blocked"))
    assert b"4111" not in path.read_bytes()
    assert workspace.next_task("ann") is None


def test_one_answer_audits_every_sampled_repeat_and_undo_takes_all_of_them_back(start, decide):
    decide(["hello there"] * 60 + ["send the mail"] * 20)
    workspace = start(None)
    assert len(label_all(workspace, lambda text: ("email",) * ("mail" in text))) == 2
    error = workspace.audit.report().overall.error
    assert (error.count, error.total) == (60, 80)
    workspace.undo("ann")
    assert workspace.audit.report().overall.labelled in (20, 60)


def test_chosen_requests_do_not_count_in_the_audit(start, see):
    see(["merely unsure"])
    workspace = start(None)
    assert [item.request.text for item in label_all(workspace, lambda _: ())] == ["merely unsure"]
    assert workspace.audit.report().overall.labelled == 0


def test_an_answer_given_while_redis_is_away_reaches_the_audit_when_it_returns(start, decide, monkeypatch):
    def refuse(*_):
        raise RedisError

    decide(["send the mail"])
    workspace = start(None)
    with monkeypatch.context() as patch:
        patch.setattr(Audit, "save", refuse)
        label_all(workspace, lambda _: ())
        workspace.undo("ann")
        label_all(workspace, lambda _: ("email",))
        assert (workspace.overview().unsent, workspace.audit.report().overall.labelled) == (1, 0)
    eventually(lambda: workspace.audit.report().overall.labelled == 1)


def test_a_files_conversation_is_labelled_in_order_with_its_earlier_turns(start):
    turns = [
        Row(text="quote a crate", reply="where to?", scene=None, conversation="c"),
        Row(text="Lima", scene=None, conversation="c"),
    ]
    seen = label_all(start(turns), lambda _: ("quoting",))
    assert [item.earlier for item in seen] == [(), (("user", "quote a crate"), ("agent", "where to?"))]


def test_chats_that_all_open_with_a_greeting_are_all_offered_and_their_requests_estimated(start):
    chats = [
        Row(text=text, scene=None, conversation=str(number))
        for number, request in enumerate(TRAFFIC[:35])
        for text in ("hello", request)
    ]
    workspace = start(chats)
    seen = label_all(workspace, lambda text: () if text == "hello" else ("quoting",))
    assert len(seen) == len(chats)
    assert eventually(lambda: workspace.overview().estimate).coverage is not None


def test_the_preview_names_the_answers_that_will_not_train(start, folder):
    labels = dict(zip(TRAFFIC, [("finance",), ("email",), ("finance", "quoting")], strict=False))
    workspace = start([Row(text=text, scene=None) for text in labels])
    label_all(workspace, labels.get)
    next(folder.rglob("email.yaml")).unlink()
    first, second, *_ = workspace.preview_learning().notes
    assert first == '1 label will keep waiting, since the catalogue has no scene "email".'
    assert second.startswith("1 label will not train")


def test_a_preview_is_refused_once_an_answer_in_it_was_undone(start, folder):
    workspace = start()
    label_all(workspace, lambda _: ("finance",))
    preview = workspace.preview_learning()
    workspace.undo("ann")
    with pytest.raises(InvalidMessage, match="look again"):
        workspace.learn(preview.id)
    assert load_catalog(folder).learned == ()


def learn(workspace):
    preview = workspace.preview_learning()
    workspace.learn(preview.id)
    return preview


def answer(workspace, count, scene_of=SCENES.get):
    for _ in range(count):
        task = workspace.next_task("ann")
        scene = scene_of(task.request.text)
        workspace.answer("ann", Reply(task.id, (scene,) if scene else ()))


def test_learning_works_again_and_again_and_gives_the_running_estimate(start, folder, settings):
    rows = [Row(text=text, scene=None) for text in SCENES]
    workspace = start(rows)
    answer(workspace, 30)
    shown = eventually(lambda: workspace.overview().estimate)
    assert learn(workspace).estimate == shown
    answer(workspace, 5)
    assert learn(workspace).estimate.rows == 35
    workspace.close()

    workspace = start(rows)
    answer(workspace, 8)
    workspace.answer("ann", Reply(workspace.next_task("ann").id, ("air customs",), new_scene="Duties"))
    assert not workspace.overview().finished
    answer(workspace, 1)
    assert (workspace.next_task("ann"), workspace.overview().finished) == (None, True)
    published = workspace.preview_publishing()
    assert (published.unlearned, published.workers) == (10, 0)
    assert list(learn(workspace).new_scenes) == ["air customs"]
    gate = load_router(folder).gate
    assert (gate.labelled_rows, gate.warning, workspace.overview().unlearned) == (44, None, 0)
    assert b"blue folder" not in store_path(folder, settings).read_bytes()


def test_a_new_scene_alone_can_be_learned(start, folder):
    workspace = start(ROWS[1:2])
    workspace.answer("ann", Reply(workspace.next_task("ann").id, ("space",), new_scene="Off the planet"))
    learn(workspace)
    scene = load_catalog(folder).by_name["space"]
    assert (scene.description, scene.examples) == ("Off the planet", (ROWS[1].text,))


def test_a_new_scene_can_be_one_of_several_but_not_none_or_another_spelling(start):
    workspace = start()
    task = workspace.next_task("ann")
    with pytest.raises(ShunterError, match="other than"):
        workspace.answer("ann", Reply(task.id, ("None",), new_scene=""))
    workspace.answer("ann", Reply(task.id, ("email", "پیگیری"), new_scene="Tracking"))
    workspace.answer("ann", Reply(workspace.next_task("ann").id, ("پيگيري",), new_scene=""))
    assert workspace.overview().new_scenes == ["پیگیری"]
    assert learn(workspace).labels == [("پیگیری", 1)]


def test_after_a_long_pause_the_first_of_two_answers_stands(start, folder, monkeypatch):
    workspace = start(ROWS[1:2])
    with monkeypatch.context() as patch:
        patch.setattr(store, "_LEASE_SECONDS", -1)
        task = workspace.next_task("ann")
    assert workspace.next_task("bob").id == task.id
    assert workspace.answer("bob", Reply(task.id, ("quoting",)))
    assert not workspace.answer("ann", Reply(task.id, ("email",)))
    learn(workspace)
    assert [row.scene for row in load_catalog(folder).learned] == ["quoting"]


def test_only_what_the_reviewer_sees_is_saved(start, folder, settings):
    with (folder / "catalog.yaml").open("a") as config:
        config.write("rules: [{when: {customer.tier: staff}, scene: email}]\n")
    meta = {"from": "Ann Lee", "customer": {"tier": "gold", "name": "Ann Lee"}}
    workspace = start(
        [Row(text=text, scene=None, reply="Dear Ann Lee", meta=meta) for text in ("moon", "Ann Lee asks")]
    )
    while task := workspace.next_task("ann"):
        assert task.request.meta == {"customer.tier": "gold"}
        workspace.answer("ann", Reply(task.id, (), text=task.request.text.replace("Ann Lee", "she")))
    assert b"Ann Lee" not in store_path(folder, settings).read_bytes()
    learn(workspace)
    assert "Ann Lee" not in (folder / "learned.jsonl").read_text()
    rows = {row.text: row for row in load_catalog(folder).learned}
    assert (rows["moon"].meta, rows["she asks"].meta) == ({"customer.tier": "gold"}, None)
    assert meta_hash("from", "Ann Lee") in rows["she asks"].origin


@pytest.mark.parametrize("learned", [False, True])
def test_after_a_rename_old_answers_are_asked_again_and_not_held_against_the_router(
    start, decide, folder, redis, settings, bundle, learned
):
    BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
    decide(["send the mail"] * 3, catalog=bundle.version)
    workspace = start(None)
    label_all(workspace, lambda _: ("email",))
    if learned:
        learn(workspace)
    path = folder / "scenes" / "email.yaml"
    path.write_text(path.read_text().replace("name: email", "name: mail"))
    decide(["send another mail"], catalog=bundle.version)
    decide(["send the mail"] * 3, catalog="renamed", scene="mail")
    assert len(label_all(workspace, lambda _: ("mail",))) == 2
    error = workspace.audit.report().overall.error
    assert (error.count, error.total) == (0, 6)
    learn(workspace)
    assert [row.scene for row in read_rows(folder / "learned.jsonl").rows] == ["mail", "mail"]


def test_an_answer_from_before_a_scene_existed_is_not_held_against_it(start, decide):
    decide(["send the mail"], scene=None)
    workspace = start(None)
    label_all(workspace, lambda _: ())
    time.sleep(0.002)
    decide(["send the mail"] * 3, catalog="later")
    assert len(label_all(workspace, lambda _: ("email",))) == 1
    assert workspace.audit.report("later").overall.error.rate == 0


def test_the_command_learns_the_pages_answers_as_the_page_does(start, folder, cli):
    workspace = start()
    label_all(workspace, lambda _: ("finance",))
    assert "Learned 3 new rows" in cli("learn", "--catalog", folder).out
    assert ({row.source for row in load_catalog(folder).learned}, workspace.overview().unlearned) == ({"picked"}, 0)


def test_a_new_scene_outlives_the_undoing_of_the_answer_that_made_it(start):
    workspace = start()
    workspace.answer("ann", Reply(workspace.next_task("ann").id, ("customs",), new_scene="Duties"))
    workspace.answer("bob", Reply(workspace.next_task("bob").id, ("Customs",)))
    workspace.undo("ann")
    assert ("customs", "Duties") in workspace.overview().scenes


def test_answers_from_a_later_release_or_a_damaged_file_are_named(start, folder, settings):
    (path := store_path(folder, settings)).parent.mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(ShunterError, match="upgrade Shunter"):
        start()
    path.write_text("not a database" * 100)
    with pytest.raises(ShunterError, match=path.name):
        start()
