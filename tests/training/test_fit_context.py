from shunter.layers.context.belief import BeliefModel, settled_on, shipped_weights
from shunter.layers.context.conversation import Belief
from shunter.layers.context.evidence import gather_evidence
from shunter.layers.context.follow_up_words import shipped_word_weights
from shunter.messages import Request
from shunter.training.fit_context import LabelledTurn, fit_context_weights


def test_many_labels_overrule_the_shipped_weights_and_a_few_do_not(router):
    [state] = router.turns.read([Request("1", "thanks")])
    thanks = gather_evidence(state, None, shipped_word_weights())
    thanks_is_out_of_scope = [LabelledTurn(thanks, "quoting", chosen="quoting"), LabelledTurn(thanks, None)]

    def stays(conversations):
        model = BeliefModel(fit_context_weights([thanks_is_out_of_scope] * conversations, shipped_weights()))
        return model.update(settled_on(Belief(), "quoting"), thanks).current["quoting"]

    assert stays(1) > 0.7
    assert stays(100) < 0.2
