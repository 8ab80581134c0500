import pytest

from shunter.catalog.loader import load_catalog
from shunter.errors import CatalogError

SCENE = "name: a\nexamples: [hello]\n"


@pytest.fixture
def load(tmp_path):
    def load(scene="", config=""):
        (tmp_path / "scenes").mkdir()
        (tmp_path / "scenes/a.yaml").write_text(SCENE + scene)
        (tmp_path / "catalog.yaml").write_text("format: 1\n" + config)
        return load_catalog(tmp_path)

    return load


def test_an_entry_of_queues_is_delivered_like_its_scene_unless_it_says_how(load):
    catalog = load(
        "deliver: celery\ntask: work\nqueues:\n- {when: {tier: vip}, queue: first}\n"
        "- {when: {tier: [gold, vip]}, queue: second, deliver: stream}\n"
    )
    found = [catalog.destination("a", meta={"tier": tier}) for tier in ("vip", "gold", "free")]
    assert [(one.queue, one.deliver, one.task) for one in found] == [
        ("first", "celery", "work"),
        ("second", "stream", None),
        ("agents.a", "celery", "work"),
    ]


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ("when: email\n", "3: when: expected keys and values"),
        ("when:\n  channel: email\n  tier:\n", "5: 'tier' has no value to test"),
        ("unless: {tier: []}\n", "3: 'tier' has no value to test"),
        ("when: {tier: [[gold]]}\n", "3: when.tier: expected text"),
        ("when: {tier: gold}\nunless: {tier: [Gold, vip]}\n", "4: 'unless' excludes every value of 'tier'"),
        ("queues:\n- queue: q\n", "4: this entry of 'queues' has no condition"),
        ("queues:\n- when: {a: b}\n", "4: queues.queue: is missing"),
        ("queues:\n- {whne: {a: b}, queue: q}\n", "4: unknown key 'whne'; did you mean 'when'"),
        ("queues:\n- {when: {a: b}, queue: q, deliver: celery}\n", "4: 'deliver: celery' needs 'task'"),
        ("queues:\n- {when: {a: [b, c]}, queue: q}\n- {when: {a: b, d: e}, queue: r}\n", "5: .* never applies"),
    ],
)
def test_a_mistake_in_a_scenes_conditions_is_refused_with_its_line(load, scene, message):
    with pytest.raises(CatalogError, match=rf"a\.yaml:{message}"):
        load(scene)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("rules:\n- when: {a: b}\n  scene: aa\n", "4: there is no scene 'aa'; did you mean 'a'"),
        ("rules:\n- scene: a\n", "3: this entry of 'rules' has no condition"),
        ("rules:\n- {when: {a: '*'}, scene: a}\n- {when: {a: b}, scene: none}\n", "4: .* never applies"),
    ],
)
def test_a_mistake_in_the_rules_is_refused_with_its_line(load, config, message):
    with pytest.raises(CatalogError, match=rf"catalog\.yaml:{message}"):
        load(config=config)
