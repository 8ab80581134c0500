import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import FixedGate, Row
from shunter.errors import CatalogError
from tests.row_files import write_rows

SCENE = "name: a\nexamples: [hello]\n"


@pytest.fixture
def load(tmp_path):
    def load(scene=SCENE, config="format: 1\n", **others):
        for name, text in {"catalog.yaml": config, "scenes/a.yaml": scene, **others}.items():
            if text is not None:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_catalog(tmp_path)

    return load


def test_scalars_in_a_list_stay_text(load):
    texts = ("no", "on", "007", "12:30", "1e3", "null", "~", "2024-01-15", "1.10")
    scene = load("name: 404\nexamples:\n" + "".join(f"- {text}\n" for text in texts)).scenes[0]
    assert (scene.name, scene.queue, scene.examples) == ("404", "agents.404", texts)


def test_a_long_example_may_be_wrapped_before_a_dash(load):
    start = "word " * 16
    assert load(f"name: a\nexamples:\n- {start}\n  - and more\n").scenes[0].examples == (f"{start}- and more",)


def test_settings_get_their_types(load):
    config = load(
        config="format: 1\nsplit: no\nmax_error: 0.05\ngate: {threshold: 0.6}\n"
        "fallback: {queue: people, deliver: stream}\n"
        "topologies: {MULTIAGENT: {queue: team, deliver: celery, task: work, kwargs: {prompt: text}}}\n"
        "plans: {review: {budget: {calls: 70}}}\n"
    ).config
    assert (config.split, config.max_error, config.gate) == (False, 0.05, FixedGate(threshold=0.6))
    assert config.fallback.deliver == "stream"
    assert config.topologies["MULTIAGENT"].kwargs == {"prompt": "text"}
    assert config.plans.review.budget.calls == 70


def test_a_key_with_no_value_counts_as_left_out(load):
    assert load(SCENE + "keywords:\n  # - later\nrepo: null\n").scenes == load().scenes


def test_windows_files_yml_endings_and_subfolders_are_read_and_hidden_files_are_not(load):
    files = {"scenes/deep/b.yml": "\ufeffname: b\r\nkeywords:\r\n  - café\r\n", "scenes/._a.yaml": b"\xff"}
    catalog = load(config=None, **files, **{"catalog.yml": "\ufeffformat: 1\r\n"})
    assert [(scene.name, scene.keywords) for scene in catalog.scenes] == [("a", ()), ("b", ("café",))]


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        (SCENE + "examples: [again]\n", r"3: duplicate key 'examples', first on line 2"),
        (SCENE + "keywrods: [x]\n", r"3: unknown key 'keywrods'; did you mean 'keywords'\?"),
        ("examples: [x]\nnmae: a\n", r"2: unknown key 'nmae'; did you mean 'name'\?"),
        ("examples: [x]\n", r"1: name: is missing"),
        (SCENE + "patterns:\n  - fine\n  - '(?<=a)b'\n", r"5: bad pattern.*RE2"),
        (SCENE + "patterns: ['(a)\\1']\n", r"3: bad pattern"),
        ("name: a\nexamples:\n  - fine\n  - error: no quotes\n", r"4: examples: expected text; put it in quotes"),
        ("name: a\nexamples:\n  - fine\n  - #urgent\n", r"4: examples has a blank item"),
        ("name: a\nexamples:\n  - é😀 # fine\n  - order #123 is late\n", r"4: ' #' starts a comment"),
        ("name: a\nexamples: just one\n", r"2: examples: expected a list"),
        ("name: a\nqueue: nothing.else\n", r"1: scene 'a' has no way to match"),
        ("name: None\nexamples: [x]\n", r"1: a scene may not be named 'None'"),
        (SCENE + "queue: ' '\n", r"3: the queue's name is blank"),
        (SCENE + "deliver: celery\n", r"3: 'deliver: celery' needs 'task'"),
        (SCENE + "task: work\n", r"3: 'task' has no effect"),
        (SCENE + "deliver: celery\ntask: t\nkwargs:\n  q: txet\n", r"6: .* no field 'txet'; did you mean 'text'"),
        (SCENE + "queue: agents.general\ndeliver: stream\n", r"3: queue 'agents.general' takes stream here and list"),
        (SCENE + "repo: shop\n", r"3: repo 'shop' is not under 'repos'"),
        (SCENE + "kind: cod\n", r"3: kind: .*'chat' or 'code'"),
        (SCENE + "\tqueue: x\n", r"3: not valid YAML.*indent with spaces"),
        (SCENE + 'patterns: ["\\d+"]\n', r"3: not valid YAML.*single quotes"),
        (SCENE + "description: rent: all of it\n", r"3: not valid YAML.*quote a text"),
        (SCENE + "---\n" + SCENE, r"3: not valid YAML.*a file of its own"),
        ("name: a\nexamples:\n  - é😀\n  - one\n    - two\n", r"5: this item would join the one above"),
        ("- name: a\n", r"1: expected lines of the form"),
        ("name: a\nexamples: &loop [*loop]\n", r"1: an alias refers to itself"),
    ],
)
def test_a_mistake_in_a_scene_is_refused_with_its_file_and_line(load, scene, message):
    with pytest.raises(CatalogError, match=rf"a\.yaml:{message}"):
        load(scene)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("format: 2\nnew_key: 1\n", r"1: this release reads format 1, not 2"),
        ("max_error: 0.03\n", r"1: format is missing"),
        ("format: 1\nmax_error: 3\n", r"2: max_error: .*less than 1"),
        ("format: 1\nmax_error: 3%\n", r"2: max_error: .*0.05 for 5%"),
        ("format: 1\ngate:\n  treshold: 0.5\n", r"3: unknown key 'treshold'; did you mean 'threshold'"),
        ("format: 1\ngate:\n  threshold: 5\n", r"3: gate.threshold: .*less than or equal to 1"),
        ("format: 1\ngate: fixed\n", r"2: gate: .*'calibrated'"),
        ("format: 1\nfallback: agents.rest\n", r"2: fallback: expected keys and values"),
        ("format: 1\nfallback: {queue: q, deliver: celery}\n", r"2: 'deliver: celery' needs 'task'"),
        ("format: 1\ntopologies:\n  FASTPATH:\n    qeue: q\n", r"4: unknown key 'qeue'; did you mean 'queue'"),
        ("format: 1\ntopologies:\n  FAST: {queue: q}\n", r"3: topologies.FAST: .*'FASTPATH'"),
        ("format: 1\nplans:\n  review:\n    budget: {token: 5}\n", r"4: unknown key 'token'; did you mean 'tokens'"),
    ],
)
def test_a_mistake_in_the_settings_is_refused_with_its_line(load, config, message):
    with pytest.raises(CatalogError, match=rf"catalog\.yaml:{message}"):
        load(config=config)


def test_a_duplicate_scene_name_is_refused_with_both_locations(load):
    with pytest.raises(CatalogError, match=r"b\.yaml:2: duplicate scene name 'a', first at .*a\.yaml:1"):
        load(**{"scenes/b.yaml": "# a copy\n" + SCENE})


def test_a_file_in_an_unsupported_encoding_is_refused(load):
    with pytest.raises(CatalogError, match=r"a\.yaml is not UTF-8"):
        load("name: a\nexamples: [注文はどこですか]\n".encode("cp932"))


def test_a_catalogue_needs_a_scene_or_a_repository(load, tmp_path):
    with pytest.raises(CatalogError, match="shunter init"):
        load_catalog(tmp_path)
    with pytest.raises(CatalogError, match="holds no scene"):
        load(scene=None)
    assert load(scene=None, config="format: 1\nrepos: {shop: ../shop}\n").config.repos == {"shop": "../shop"}


def test_learned_rows_load_except_those_of_a_deleted_scene(load, tmp_path, caplog):
    kept = (Row(text="hey", scene="a", source="llm"), Row(text="noise", scene=None))
    write_rows(tmp_path / "learned.jsonl", [*kept, Row(text="old", scene="gone")])
    assert load().learned == kept
    assert "gone" in caplog.text
    write_rows(tmp_path / "learned.jsonl", [])
    assert load().learned == ()
