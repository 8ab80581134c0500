from shunter.catalog.model import Catalog, Row, Scene
from shunter.learning import learned_rows
from shunter.learning.learned_rows import rows_to_learn, with_learned
from shunter.learning.review_queue import DistinctRequest, distinct_requests
from shunter.transport.traffic_sample import SampledRequest


def llm(text, scene):
    return Row(text=text, scene=scene, source="llm")


def correction(text, scene):
    return Row(text=text, scene=scene, source="correction")


CATALOG = Catalog(
    scenes=(Scene(name="email", examples=("written",)), Scene(name="flight_status")),
    learned=(llm("guessed", "email"), correction("mended", "email")),
)


def test_the_last_correction_outranks_any_verdict():
    said = [("email", "correction"), ("Flight status", "correction"), ("email", "llm"), (None, "fallback")]
    sampled = [SampledRequest(str(number), "where is it", scene, source) for number, (scene, source) in enumerate(said)]
    assert distinct_requests(sampled, CATALOG) == [
        DistinctRequest("where is it", 4, correction("where is it", "flight_status"))
    ]


def test_a_fallback_is_no_label_and_a_correction_to_none_is_one():
    sampled = [SampledRequest("1", "unsure", None, "fallback"), SampledRequest("2", "not ours", "none", "correction")]
    assert [seen.label for seen in distinct_requests(sampled, CATALOG)] == [None, correction("not ours", None)]


def test_the_llm_overrules_no_person_and_does_not_label_the_traffic_that_scores_it():
    labels = [llm(text, "flight_status") for text in ("Written", "mended", "judging", "guessed", "new")]
    assert rows_to_learn(labels, CATALOG, [Row(text="judging", scene="email")]) == labels[-2:]


def test_a_correction_that_cannot_be_learned_says_why(caplog):
    assert rows_to_learn([correction("written", "flight_status"), correction("new", "customs")], CATALOG, []) == []
    warnings = caplog.text
    assert '"written" is an example of email' in warnings
    assert 'no scene "customs"' in warnings


def test_a_new_row_replaces_the_old_one_for_its_request():
    updated = with_learned(CATALOG, [correction("Guessed", None)])
    assert updated.learned == (correction("mended", "email"), correction("Guessed", None))


def test_old_verdicts_make_room_for_new_ones_and_corrections_stay(monkeypatch):
    monkeypatch.setattr(learned_rows, "MAX_VERDICTS_PER_SCENE", 2)
    updated = with_learned(CATALOG, [llm("a", "email"), llm("b", "email")])
    assert [row.text for row in updated.learned] == ["mended", "a", "b"]
