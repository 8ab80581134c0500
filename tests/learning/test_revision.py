"""Which labels replace which. The texts and labels are model-written."""

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.rows import read_rows
from shunter.labels.key import request_key
from shunter.labels.label import Label, given_now
from shunter.labels.store import open_store
from shunter.learning import learned_rows
from shunter.learning.revision import revise
from shunter.reading.message import read_message
from shunter.settings import Settings

TICKET = {"subject": "Crate to Lima", "text": "Hello,\n\nthe blue one is dented.\n\nKind regards,\nAnn Lee"}


def label(text, scene, source, **fields):
    return given_now([Label(text=text, scene=scene, source=source, **fields)])[0]


@pytest.fixture
def save(folder):
    """Learn labels without a trial or a gate, and return all the learned rows."""

    def run(*labels):
        revise(folder, labels, Settings()).save()
        path = folder / "learned.jsonl"
        return [(row.text, row.scene, row.source) for row in read_rows(path).rows] if path.exists() else []

    return run


def test_the_last_correction_outranks_any_verdict_and_a_fallback_is_no_label(save):
    said = [("email", "correction"), ("Flight status", "correction"), ("email", "llm"), (None, "fallback")]
    labels = [label("where is it", scene, source) for scene, source in said]
    labels += [label("unsure", None, "fallback"), label("not ours", "none", "correction")]
    assert save(*labels) == [("where is it", "flight_status", "correction"), ("not ours", None, "correction")]


def test_the_llm_overrules_no_person_and_does_not_label_the_traffic_that_scores_it(save, folder, logistics):
    (folder / "traffic.jsonl").write_text('{"text": "judging", "scene": "email"}')
    save(label("guessed", "email", "llm"), label("mended", "email", "correction"))
    texts = [logistics.by_name["email"].examples[0].upper(), "Mended", "judging", "guessed", "new"]
    assert save(*(label(text, "finance", "llm") for text in texts)) == [
        ("mended", "email", "correction"),
        ("guessed", "finance", "llm"),
        ("new", "finance", "llm"),
    ]


def test_a_label_that_cannot_be_learned_says_why_and_waits_for_its_scene(folder, logistics):
    example, homeless = logistics.by_name["email"].examples[0], label("new", "customs", "correction")
    revision = revise(folder, [label(example, "finance", "correction"), homeless], Settings())
    assert (revision.changes_nothing, [one.text for one in revision.settled]) == (True, [example])
    assert "another label there" in revision.notes[1]
    assert 'no scene "customs"' in revision.notes[2]


def test_old_verdicts_make_room_for_new_ones_and_corrections_stay(save, monkeypatch):
    monkeypatch.setattr(learned_rows, "MAX_VERDICTS_PER_SCENE", 2)
    save(label("guessed", "email", "llm"), label("mended", "email", "correction"))
    assert [text for text, *_ in save(label("a", "email", "llm"), label("b", "email", "llm"))] == ["mended", "a", "b"]


@pytest.mark.parametrize("text", ["yes", "see attached"])
def test_rejecting_a_text_spares_the_turns_and_tickets_that_have_it(save, text):
    others = [{"conversation": "c"}, {"subject": "Invoice for March"}, {"subject": "Re: Rates to Lima"}]
    before = save(*(label(text, "finance", "traffic", **fields) for fields in others))
    assert save(label(text, None, "example")) == before != []


def test_a_correction_of_a_ticket_changes_its_label_and_leaves_it_among_the_traffic(save):
    save(label(scene="email", source="traffic", **TICKET))
    cut = label("the blue", "finance", "correction", key=request_key(Row(scene=None, **TICKET)))
    assert save(cut) == [(TICKET["text"], "finance", "traffic")]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("prefix", ["", "Re: "])
def test_a_verdict_on_a_ticket_gives_way_to_a_persons_label(save, order, prefix):
    subject = prefix + TICKET["subject"]
    verdict = (read_message(TICKET["text"], subject).text, "email", "llm", None)
    for text, scene, source, title in [verdict, (TICKET["text"], "finance", "traffic", subject)][::order]:
        rows = save(label(text, scene, source, subject=title))
    assert rows == [(TICKET["text"], "finance", "traffic")]


def test_an_older_correction_does_not_undo_a_later_answer(save):
    older = label("blue folder", "email", "correction")
    save(label("blue folder", "finance", "traffic"))
    assert save(older) == save(older) == [("blue folder", "finance", "traffic")]


def test_a_label_replaces_a_row_that_was_learned_before_masking(save, folder):
    (folder / "learned.jsonl").write_text('{"text": "write to ann@example.com", "scene": "finance"}')
    assert save(label("write to ann@example.com", "email", "traffic")) == [("write to [email]", "email", "traffic")]


def test_the_rows_of_a_scene_that_is_gone_outlive_learning(save, folder):
    save(label("blue folder", "finance", "traffic"))
    path = folder / "scenes" / "finance.yaml"
    path.rename(f"{path}.off")
    save(label("mail it", "email", "traffic"))
    path.with_name("finance.yaml.off").rename(path)
    assert [row.scene for row in load_catalog(folder).learned] == ["finance", "email"]


def test_a_conversation_that_is_learned_in_parts_keeps_every_turn(save):
    turns = [("quote a crate", "quoting"), ("yes", "quoting"), ("mail it too", "email"), ("yes", "email")]
    for turn, (text, scene) in enumerate(turns):
        fields = {"conversation": "c", "turn": turn, "key": f"turn {turn}"}
        rows = save(label(text, scene, "picked", **fields))
    assert rows == [(*turn, source) for turn, source in zip(turns, ["picked", "follow_up"] * 2, strict=True)]
    after_a_skip = label("sure", "finance", "picked", conversation="c", turn=5, key="turn 5")
    assert save(after_a_skip)[-1] == ("sure", "finance", "follow_up")


def test_learning_keeps_no_text_in_the_store(save, folder):
    save(label(scene="email", source="traffic", meta={"from": "Ann"}, reply="dented?", **TICKET))
    [kept] = open_store(folder, Settings()).all()
    assert (kept.learned, kept.full_text, kept.meta, kept.reply) == (True, "", None, None)


def test_an_answer_with_several_scenes_makes_the_new_one_and_teaches_nothing(save, folder):
    fields = {"other_scenes": ("customs",), "new_scenes": {"customs": "Duties"}}
    assert save(label("mail it and clear it", "email", "picked", **fields)) == []
    assert load_catalog(folder).by_name["customs"].description == "Duties"
