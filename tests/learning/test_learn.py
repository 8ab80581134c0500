import json
from dataclasses import replace

import pytest

from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows, set_option
from shunter.errors import CatalogError
from shunter.labels.store import open_store
from shunter.learning import learn as learning
from shunter.learning.judge import Judge
from shunter.learning.revision import revise
from shunter.messages import Decision, LlmAnswer
from shunter.review.clusters import collect_requests
from shunter.settings import Settings
from tests.learning.live_traffic import TRAFFIC, UNSEEN, labelled
from tests.row_files import write_rows


@pytest.fixture
def learn(cli, folder, tmp_path):
    set_option(folder, "max_error", 0.1)

    def run(rows):
        write_rows(tmp_path / "labels.jsonl", rows)
        return cli("learn", tmp_path / "labels.jsonl", "--catalog", folder, "--redis-url", "redis://unused.invalid")

    return run


def test_labels_teach_the_router_and_set_a_gate_that_says_it_is_an_estimate(learn, folder):
    assert {text: load_router(folder).route(text).scene for text in UNSEEN} != UNSEEN
    done = learn(TRAFFIC)
    assert done.code == 0, done.err
    for words in ("before", "after", "Learned 45 new rows", "estimated on this traffic", "50 more labels"):
        assert words in done.out
    router = load_router(folder)
    assert {text: router.route(text).scene for text in UNSEEN} == UNSEEN
    assert (router.gate.status, router.gate.labelled_rows, router.gate.warning) == ("estimated", 45, None)
    assert all(one.nearest not in {row.text for row in TRAFFIC} for one in router.route(TRAFFIC[0].text).candidates)


def test_the_same_file_again_adds_nothing_and_a_changed_label_replaces_the_old(learn, folder):
    rows = [*TRAFFIC, TRAFFIC[0]]
    learn(rows)
    assert "Learned 0 new rows" in learn(rows).out
    assert "Learned 1 new row" in learn([TRAFFIC[1].model_copy(update={"scene": None})]).out
    learned = load_catalog(folder).learned
    assert (len(learned), [row.scene for row in learned if row.text == TRAFFIC[1].text]) == (46, [None])


def test_near_duplicates_do_not_vouch_for_each_other(folder):
    """The labels are arbitrary, so only a copy in another fold could predict one."""
    scenes = ["finance", "email", "quoting"]
    words = "otter walnut violin glacier turnip saddle comet lantern pebble falcon orchid anvil"
    rows = [
        Row(text=f"{word} {word} number {number}", scene=scenes[at % 3])
        for at, word in enumerate(words.split())
        for number in range(4)
    ]
    result = learning.learn(folder, labelled(rows), Settings())
    assert json.loads(result.calibration)["gate"]["labelled_rows"] == 48
    assert result.after.coverage < 0.2


def test_learned_rows_never_certify_and_eval_scores_them_out_of_fold(learn, folder, cli):
    learn(TRAFFIC)
    figures = json.loads(cli("eval", folder / "learned.jsonl", "--catalog", folder, "--json").out)
    assert figures["cross_validated"] == 45
    assert 0.3 < figures["coverage"] < 1
    assert "no certificate" in cli("calibrate", "--catalog", folder, "--max-error", "0.4").out


def test_an_edit_of_the_catalogue_keeps_the_gate_on_the_traffic(learn, folder):
    learn(TRAFFIC)
    add_rows(folder, [Row(text="mail the agent", scene="email")])
    router = load_router(folder)
    assert (router.gate.labelled_rows, router.route("what does a passenger seat to Oslo cost").scene) == (45, None)


def test_a_few_rows_teach_but_set_no_gate_and_examples_are_left_out(learn, folder):
    example = Row(text=load_catalog(folder).by_name["email"].examples[0], scene="finance")
    printed = learn([*TRAFFIC[:3], example]).out
    assert all(words in printed for words in ("Learned 3 new rows", "too few", "Left out 1 row", "another label"))
    assert not (folder / "calibration.json").exists()


def test_a_typo_in_a_label_stops_it_and_another_unknown_scene_is_out_of_scope(learn, folder):
    done = learn([*TRAFFIC[:2], Row(text="sums", scene="finanse")])
    assert (done.code, "did you mean 'finance'" in done.err, load_catalog(folder).learned) == (2, True, ())
    assert "out of scope" in learn([*TRAFFIC[:2], Row(text="a holiday", scene="travel_desk")]).err
    assert load_catalog(folder).learned[-1].scene is None


def test_a_preview_saves_nothing_and_does_not_overwrite_later_learning(learn, folder):
    preview = learning.learn(folder, labelled(TRAFFIC[:2]), Settings())
    assert load_catalog(folder).learned == ()
    learn(TRAFFIC[2:4])
    with pytest.raises(CatalogError, match="changed meanwhile"):
        preview.save()


@pytest.fixture
def while_learning(folder, monkeypatch):
    """Do something once, after `learn` has read its labels and before it saves. A fixed gate keeps the fits quick."""
    with (folder / "catalog.yaml").open("a") as config:
        config.write("gate: {threshold: 0.5}\n")
    pending, score = [], Judge.score

    def interrupted(judge, catalog):
        while pending:
            pending.pop()()
        return score(judge, catalog)

    monkeypatch.setattr(Judge, "score", interrupted)
    revise(folder, labelled(TRAFFIC[:1]), Settings()).save()
    return pending.append


def test_labels_that_are_saved_while_a_command_learns_are_kept(sample, folder, cli, while_learning):
    while_learning(lambda: revise(folder, labelled(TRAFFIC[1:5]), Settings()).save())
    sample.correct("water the office plants", None)
    assert cli("learn", "--catalog", folder).code == 0
    assert [row.source for row in load_catalog(folder).learned] == ["traffic"] * 5 + ["correction"]


@pytest.mark.parametrize("under_review", [False, True])
def test_a_correction_that_is_forgotten_while_a_command_learns_is_not_saved(
    sample, folder, cli, settings, while_learning, under_review
):
    sample.correct("water the office plants", None)
    store, correction = open_store(folder, settings), sample.read()
    if under_review:
        collect_requests(load_catalog(folder), sample, settings)
    while_learning(lambda: (sample.forget(correction), store.delete(correction)))
    assert "Nothing new" in cli("learn", "--catalog", folder).out
    assert len(load_catalog(folder).learned) == 1


@pytest.mark.parametrize("source", ["feedback", "llm", "picked", "audit", "follow_up"])
def test_a_users_own_source_column_is_no_provenance(cli, folder, tmp_path, source):
    (tmp_path / "own.csv").write_text(f"id,source,text,scene\n7,{source},'tis my blue folder,finance\n")
    cli("learn", tmp_path / "own.csv", "--catalog", folder)
    assert load_catalog(folder).learned == (Row(text="'tis my blue folder", scene="finance", source="traffic"),)


def test_a_label_keeps_what_the_llm_answered_about_its_request(sample, learn, folder, cli):
    said = LlmAnswer("email", sure=True, confidence=0.6)
    fields = {"id": "1", "delivery_id": "1", "queue": "q", "catalog": "v", "layer": "llm", "scene": "email"}
    sample.record([Decision(text=TRAFFIC[0].text, llm=said, **fields)])
    cli("review", "--list", "--catalog", folder)
    learn(TRAFFIC[:2])
    assert [(row.scene, row.llm) for row in load_catalog(folder).learned] == [("finance", said), ("finance", None)]


def test_learned_traffic_judges_corrections_and_forgives_one_row(folder):
    lesson = learning.learn(folder, labelled(TRAFFIC), Settings())
    catalog = lesson.revision.catalog
    judge = Judge(catalog, catalog.learned, (), Settings(), lambda evaluation: evaluation.gate)
    scores = judge.score(catalog)
    losses = [judge.loss(replace(scores, first=scores.first - lost), scores) for lost in (1, 4)]
    assert losses == [None, "it is worse on people's labels"]


def test_corrections_that_are_learned_later_keep_the_labelled_traffic_and_its_gate(sample, learn, folder, cli):
    learn([*TRAFFIC, TRAFFIC[0]])
    sample.correct("water the office plants", None)
    sample.correct(TRAFFIC[0].text, "finance")
    done = cli("learn", "--catalog", folder)
    assert "On labelled traffic" in done.out
    gate = load_router(folder).gate
    assert (gate.labelled_rows, gate.warning) == (46, None)


def test_a_file_of_nothing_but_none_warns_that_little_will_be_routed(learn):
    assert 'Every row is labelled "none"' in learn([row.model_copy(update={"scene": None}) for row in TRAFFIC]).out
