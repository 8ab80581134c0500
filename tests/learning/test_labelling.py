"""The logic behind the review page. The requests are model-written."""

import sqlite3
from contextlib import ExitStack, closing

import pytest
from redis import RedisError

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.demo.deployment import TRAFFIC
from shunter.errors import InvalidMessage, ShunterError
from shunter.learning.audit import Audit
from shunter.learning.labelling.session import Reply
from shunter.learning.labelling.workspace import open_workspace
from shunter.learning.review_queue import review_path
from shunter.messages import Decision
from shunter.transport.audit_sample import AuditSample

ROWS = [Row(text=text, scene=None) for text in ("card 4111 is blocked", "rates to the moon", "who won the match")]


@pytest.fixture
def start(folder, settings):
    with ExitStack() as stack:
        yield lambda rows=ROWS: stack.enter_context(open_workspace(folder, settings, rows))


@pytest.fixture
def decide(redis, settings):
    def record(texts):
        fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "layer": "fuzzy", "scene": "email"}
        AuditSample(redis, settings).record([Decision(text=text, **fields) for text in texts], 0.03)

    return record


def label_all(session, scenes_of, reviewer="ann"):
    seen = []
    while task := session.next_task(reviewer):
        seen.append(task.item)
        session.answer(reviewer, Reply(task.item.id, scenes_of(task.item.row.text)))
    return seen


def test_two_people_get_different_requests_even_from_two_servers_and_undo_only_their_own(start):
    one, other = start().session, start().session
    ann, bob = one.next_task("ann").item, other.next_task("bob").item
    assert one.next_task("ann").item == ann != bob
    one.answer("ann", Reply(ann.id, ("email",)))
    other.answer("bob", Reply(bob.id, ()))
    one.undo("ann")
    assert {item.id for item in label_all(one, lambda _: ())} - {ann.id, bob.id}
    assert start().overview().labelled == 3
    with pytest.raises(InvalidMessage, match="nothing to undo"):
        one.undo("cid")


def test_answers_undo_and_the_request_on_screen_survive_a_restart(start):
    before = start().session
    first = before.next_task("ann").item
    before.answer("ann", Reply(first.id, ("email",)))
    on_screen = before.next_task("ann").item
    after = start()
    after.session.answer("ann", Reply(on_screen.id, None))
    assert after.overview().labelled == 1
    for item in (on_screen, first):
        after.session.undo("ann")
        assert after.session.next_task("ann").item.row.text == item.row.text


def test_what_was_edited_out_or_skipped_is_not_on_disk(start, folder, settings):
    session = start(ROWS[:1]).session
    item, path = session.next_task("ann").item, review_path(folder, settings, ".sqlite")
    session.answer("ann", Reply(item.id, None))
    assert b"4111" not in path.read_bytes()
    session.answer("ann", Reply(item.id, ("finance",)))
    session.undo("ann")
    session.answer("ann", Reply(item.id, ("finance",), text="card is blocked"))
    assert b"4111" not in path.read_bytes()
    assert session.next_task("ann") is None


def test_one_answer_audits_every_sampled_repeat_and_undo_takes_all_of_them_back(start, decide):
    decide(["hello there"] * 60 + ["send the mail"] * 20)
    workspace = start(None)
    assert len(label_all(workspace.session, lambda text: ("email",) * ("mail" in text))) == 2
    error = workspace.audit.report().overall.error
    assert (error.count, error.total) == (60, 80)
    workspace.session.undo("ann")
    assert workspace.audit.report().overall.labelled in (20, 60)


def test_chosen_requests_do_not_count_in_the_audit(start, see):
    see(["merely unsure"])
    workspace = start(None)
    assert [item.row.text for item in label_all(workspace.session, lambda _: ())] == ["merely unsure"]
    assert workspace.audit.report().overall.labelled == 0


def test_an_answer_given_while_redis_is_away_reaches_the_audit_later(start, decide, monkeypatch):
    def refuse(*_):
        raise RedisError

    decide(["send the mail"])
    workspace = start(None)
    with monkeypatch.context() as patch:
        patch.setattr(Audit, "save", refuse)
        label_all(workspace.session, lambda _: ("email",))
    assert workspace.audit.report().overall.labelled == 0
    workspace.session.next_task("ann")
    assert workspace.audit.report().overall.labelled == 1


def test_a_files_conversation_is_labelled_in_order_with_its_earlier_turns(start):
    turns = [
        Row(text="quote a crate", reply="where to?", scene=None, conversation="c"),
        Row(text="Lima", scene=None, conversation="c"),
    ]
    seen = label_all(start(turns).session, lambda _: ("quoting",))
    assert [item.earlier for item in seen] == [(), (("user", "quote a crate"), ("agent", "where to?"))]


def test_chats_that_all_open_with_a_greeting_are_all_offered_and_their_requests_estimated(start):
    chats = [
        Row(text=text, scene=None, conversation=str(number))
        for number, request in enumerate(TRAFFIC[:35])
        for text in ("hello", request)
    ]
    workspace = start(chats)
    seen = label_all(workspace.session, lambda text: () if text == "hello" else ("quoting",))
    assert len(seen) == len(chats)
    assert workspace.overview().estimate.coverage is not None


def test_the_preview_names_the_answers_that_will_not_train(start, folder):
    labels = dict(zip(TRAFFIC, [("finance",), ("email",), ("finance", "quoting")], strict=False))
    workspace = start([Row(text=text, scene=None) for text in labels])
    label_all(workspace.session, labels.get)
    next(folder.rglob("email.yaml")).unlink()
    first, second, *_ = workspace.changes.preview_learning().notes
    assert first.startswith('1 answer will be dropped, since the catalogue no longer has "email"')
    assert second.startswith("1 answer will not train")


def test_a_preview_is_refused_once_an_answer_in_it_was_undone(start, folder):
    workspace = start()
    label_all(workspace.session, lambda _: ("finance",))
    preview = workspace.changes.preview_learning()
    workspace.session.undo("ann")
    with pytest.raises(InvalidMessage, match="look again"):
        workspace.learn(preview.id)
    assert load_catalog(folder).learned == ()


def test_enough_labels_show_the_gain_and_once_learned_their_texts_leave_the_store(start, folder, settings):
    rows = [Row(text=text, scene=None) for text in TRAFFIC[:40]]
    workspace = start(rows)
    scenes = dict(zip(TRAFFIC, ["quoting"] * 12 + ["flight_status"] * 11 + ["payment_follow_up"] * 10, strict=False))
    label_all(workspace.session, lambda text: (scenes.get(text, "finance"),))
    shown = workspace.overview()
    preview = workspace.changes.preview_learning()
    assert (shown.baseline.coverage, shown.progress[-1].labels) == (pytest.approx(preview.before.coverage), 40)
    workspace.learn(preview.id)
    assert (len(load_catalog(folder).learned), workspace.overview().unlearned) == (40, 0)
    assert TRAFFIC[0].encode() not in review_path(folder, settings, ".sqlite").read_bytes()


def test_a_new_scene_outlives_the_undoing_of_the_answer_that_made_it(start):
    workspace = start()
    session = workspace.session
    session.answer("ann", Reply(session.next_task("ann").item.id, ("customs",), new_scene="Duties"))
    session.answer("bob", Reply(session.next_task("bob").item.id, ("Customs",)))
    session.undo("ann")
    assert ("customs", "Duties") in workspace.overview().scenes


def test_answers_from_a_later_release_or_a_damaged_file_are_named(start, folder, settings):
    (path := review_path(folder, settings, ".sqlite")).parent.mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(ShunterError, match="upgrade Shunter"):
        start()
    path.write_text("not a database" * 100)
    with pytest.raises(ShunterError, match=path.name):
        start()
