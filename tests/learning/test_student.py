import shutil
from dataclasses import replace
from itertools import permutations

import pytest

from shunter.bundle.parts import unpack_arrays
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.samples import sample_folder
from shunter.compile.build import compile_catalog, compile_traffic_folds
from shunter.compile.publishing import publish_catalog
from shunter.compile.student_parts import with_student
from shunter.encoders.runtime import shared_encoder
from shunter.encoders.student import STUDENT_FILE, pack_student, saved_record
from shunter.labels.provenance import TRAFFIC
from shunter.layers.fuzzy.matcher import STUDENT, STUDENT_RANGE, FuzzyMatcher
from shunter.learning import follow, student
from shunter.messages import Decision
from shunter.router import Router
from shunter.settings import Settings
from shunter.training import distillation
from shunter.training.fit import FittedFuzzy
from shunter.transport.audit_sample import AuditSample
from shunter.transport.connection import connect

OPENINGS = ("hello, ", "please ", "one more thing: ", "quick question, ", "sorry, ")


@pytest.fixture(scope="module")
def requests(logistics):
    return [opening + row.text for row in logistics.rows() for opening in OPENINGS]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, requests, redis_server, home):
    """A catalogue whose student `learn --follow` trained, and the rounds before, with and after enough traffic."""
    folder = shutil.copytree(sample_folder("logistics"), tmp_path_factory.mktemp("student") / "desk")
    settings = Settings(redis_url=redis_server.url)
    with pytest.MonkeyPatch.context() as patch, connect(settings) as redis:
        patch.setattr(distillation, "_VARIATIONS", 3)
        patch.setattr(follow, "_STUDENT_REQUESTS", 500)
        redis.flushall()
        fields = {"id": "1", "delivery_id": "1", "scene": None, "queue": "q", "layer": "fallback"}
        version = publish_catalog(folder, settings).version
        rounds = []
        for texts in (requests[:100], requests[100:], []):
            decisions = [Decision(text=text, catalog=version, **fields) for text in texts]
            AuditSample(redis, settings).record(decisions, 0.03)
            rounds.append(follow.Follower(folder, settings, redis, every=60).run_round())
    return folder, rounds


@pytest.fixture
def desk(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "desk")


@pytest.fixture(scope="module")
def served(trained):
    return compile_catalog(load_catalog(trained[0]), Settings())


def test_the_learner_trains_and_publishes_a_student_once_there_is_enough_traffic(trained):
    rounds = trained[1]
    assert [done.outcome for done in rounds] == ["unchanged", "published", "unchanged"]
    assert "Trained a student, which answers" in rounds[1].summary


def test_a_new_student_is_needed_only_once_the_traffic_has_drifted(trained, requests):
    def needed(texts):
        return student.needs_student(load_catalog(trained[0]), [Row(text=t, scene=None) for t in texts], Settings())

    assert not needed(requests)
    assert needed(["my dentist prescribed antibiotics yesterday", "quanto custa o frete para Lisboa"])


def test_a_student_answers_in_any_batch_alike(served, logistics):
    matcher = FuzzyMatcher(served.parts, shared_encoder(served))
    texts = [f"{scene.examples[at]} please" for scene in logistics.scenes for at in range(4)]
    together = matcher.match(texts)
    assert matcher.answered["student"] > len(texts) / 2
    assert [match.candidates[0].scene for match in together[::4]] == [scene.name for scene in logistics.scenes]
    # A scene stands in for an excluded one by its similarity.
    assert all(candidate.similarity for match in together for candidate in match.candidates)
    assert together == [matcher.match([text])[0] for text in texts]


def test_the_encoder_decides_what_is_close_to_a_cut_off_that_has_moved(served, bundle):
    text = "hello, how much is air freight to Los Angeles"
    router = Router(served)
    by_student = router.route(text).confidence
    by_encoder = Router(bundle).route(text).candidates[0].similarity
    assert router.route(text).candidates[0].similarity != by_encoder
    router.use_gate(replace(router.gate, cutoff=by_student))
    assert router.route(text).candidates[0].similarity == by_encoder


def test_the_encoder_decides_between_two_scenes_that_are_nearly_tied(served, logistics):
    pairs = permutations([scene.examples[:6] for scene in logistics.scenes], 2)
    texts = [f"{one} {other}" for firsts, seconds in pairs for one in firsts for other in seconds]
    matches = FuzzyMatcher(served.parts, shared_encoder(served)).match(texts)
    tied = [match for match in matches if match.candidates[1].confidence > 0.7 * match.candidates[0].confidence]
    assert {match.by_student for match in tied if match.confidence > 0.3} == {False}
    assert any(match.by_student for match in matches)


@pytest.mark.parametrize("cutoff", [0.5, 0.8, 0.95, 1.0])
def test_a_student_routes_only_what_is_sure_however_loose_the_cut_off_is(served, cutoff):
    parts = with_student(FittedFuzzy(dict(served.parts), cutoff, 0.1), served.parts[STUDENT])
    low, high = unpack_arrays(parts[STUDENT_RANGE])["unsure"]
    assert 0.35 < low <= cutoff <= high
    assert high > 0.86


def test_it_steps_aside_for_traffic_that_it_never_saw(served):
    texts = ["my dentist prescribed antibiotics yesterday", "quanto custa o frete para Lisboa"]
    matcher = FuzzyMatcher(served.parts, shared_encoder(served))
    assert matcher.match(texts) == matcher.match_by_encoder(texts)
    assert matcher.answered["student"] == 0


def test_its_int8_landmarks_give_nearly_the_confidences_of_the_full_head(served, bundle, requests):
    rounded, exact = (
        FuzzyMatcher(one.parts, shared_encoder(one)).match_by_encoder(requests[::7]) for one in (served, bundle)
    )
    assert [match.candidates[0].scene for match in rounded] == [match.candidates[0].scene for match in exact]
    assert [match.confidence for match in rounded] == pytest.approx([match.confidence for match in exact], abs=0.03)


def test_it_keeps_working_with_labelled_traffic_and_in_each_fold_of_that(desk, logistics):
    rows = [Row(text=f"hi, {row.text}", scene=row.scene, source=TRAFFIC) for row in logistics.rows()]
    catalog = load_catalog(desk).model_copy(update={"learned": tuple(rows)})
    bundle = compile_catalog(catalog, Settings())
    held_out, fold = next(compile_traffic_folds(catalog, bundle, Settings()))
    for one in (bundle, fold):
        matches = FuzzyMatcher(one.parts, shared_encoder(one)).match([row.text for row in held_out if row.scene])
        assert [match.candidates[0].scene for match in matches] == [row.scene for row in held_out if row.scene]
        assert any(match.by_student for match in matches)


def test_it_keeps_working_when_the_scenes_change(desk):
    file = desk / "scenes/quoting.yaml"
    file.write_text(file.read_text().replace("name: quoting", "name: prices"))
    bundle = compile_catalog(load_catalog(desk), Settings())
    assert STUDENT in bundle.parts
    assert Router(bundle).route("hello, how much is air freight to Los Angeles").scene == "prices"


def test_a_student_of_another_encoder_is_ignored_and_a_damaged_one_is_named(desk, cli, caplog):
    record = saved_record(desk)
    (desk / STUDENT_FILE).write_bytes(pack_student(replace(record, spec=replace(record.spec, id="other")), b""))
    assert STUDENT not in compile_catalog(load_catalog(desk), Settings()).parts
    (desk / STUDENT_FILE).write_bytes(b"PK")
    result = cli("route", "hello", "--catalog", desk)
    assert (result.code, "student.npz is damaged" in result.err) == (2, True)


def test_forget_says_what_it_was_trained_on(desk, cli, settings):
    assert "requests from the workers' sample" in " ".join(cli("forget", "r-1", "--catalog", desk).out.split())


def test_too_few_requests_are_refused(cli, settings, tmp_path):
    cli("init", tmp_path)
    result = cli("tune", "--student", "--catalog", tmp_path)
    assert (result.code, "a student needs 500" in result.err) == (2, True)
