"""Fits the context layer's weights to the conversations among labelled rows."""

from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.layers.context.belief import shipped_weights
from shunter.progress import progress
from shunter.training.fit_context import LabelledTurn, fit_context_weights

_FOLDS = 4


def learn_context_weights(evaluation: EvaluationSet) -> None:
    """Put fitted weights in the evaluation's gate, and have it route each conversation with weights that never saw it.

    Nothing changes unless some conversation has more than one turn.
    """
    conversations = {name: turns for name, turns in evaluation.conversations.items() if len(turns) > 1}
    if not conversations:
        return
    evidence = evaluation.context_evidence()

    def labelled(index: int) -> LabelledTurn:
        state, seen = evidence[index]
        return LabelledTurn(seen, evaluation.rows[index].scene, state.exact.scene if state.exact else None)

    turns = {name: list(map(labelled, indices)) for name, indices in conversations.items()}
    folds = {name: evaluation.random_key(indices[0]) % _FOLDS for name, indices in conversations.items()}
    # The last fit leaves no fold out.
    fits = [
        fit_context_weights([turns[name] for name in turns if folds[name] != fold], shipped_weights())
        for fold in progress(range(_FOLDS + 1), "Fitting the context layer")
    ]
    evaluation.use_context_weights(fits[-1], {name: fits[fold] for name, fold in folds.items()})
