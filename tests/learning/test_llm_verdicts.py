from shunter.labels.label import Label
from shunter.learning.llm_verdicts import screen_verdicts
from shunter.messages import LlmAnswer
from shunter.transport.audit_sample import SampledDecision


def verdict(text, scene="email", confidence=0.9, time=0):
    return Label(text=text, scene=scene, source="llm", llm=LlmAnswer(scene, True, confidence), time=time)


def answers(scenes):
    """One sampled decision a second, for each of which the fuzzy layer favours `email`."""
    fields = {"id": "1", "request_id": "1", "bundle": "v", "max_error": 0.03, "text": "", "scenes": (), "layer": "llm"}
    return [
        SampledDecision(time=second, llm=LlmAnswer(scene), favourite="email", favourite_share=0.6, **fields)
        for second, scene in enumerate(scenes)
    ]


def taught(labels, sample=()):
    return [label.text for label in screen_verdicts(labels, sample).labels if label.uses.teaches]


def test_a_verdict_teaches_if_it_is_sure_either_way_and_no_agent_refused_it():
    refusal = verdict("refused").model_copy(update={"source": "fallback", "scene": None})
    labels = [verdict("scene"), verdict("none", None), verdict("unsure", confidence=0.7), verdict("refused"), refusal]
    assert taught(labels) == ["scene", "none"]


def test_an_llm_must_mostly_agree_with_clear_favourites():
    labels = [verdict("a"), verdict("b", None)]
    assert taught(labels, answers(["email", "email", "email", "finance"] * 10)) == ["a", "b"]
    assert taught(labels, answers(["email", "finance"] * 20)) == []
    assert taught(labels, answers([None] * 10)) == []


def test_a_verdict_is_judged_by_the_answers_of_its_own_time():
    sample = answers(["email"] * 200 + ["finance"] * 200 + ["email"] * 200)
    labels = [verdict("before", time=50), verdict("during", time=300), verdict("after", time=700)]
    assert taught(labels, sample) == ["before", "after"]
