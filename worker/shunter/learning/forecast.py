"""What to expect on the traffic that labelled rows were picked from. The picks alone are about twice as often wrong."""

from dataclasses import dataclass

from shunter.layers.fuzzy.head import Numbers
from shunter.training.training_set import Mask


@dataclass(frozen=True, slots=True)
class Forecast:
    """The coverage and the error rate to expect on traffic like these `rows` requests, labelled or not."""

    rows: int
    coverage: float | None
    error: float | None


def forecast_traffic(confidence: Numbers, right: Mask, in_scope: Mask, unlabelled: Numbers, cutoff: float) -> Forecast:
    """Count the labelled rows by their labels, and each other request by its chance of being right.

    Args:
        confidence: The out-of-fold confidence of each labelled row.
        right: Whether each labelled row's best scene is its label.
        in_scope: Whether its label is a scene.
        unlabelled: The confidence of each other request.
        cutoff: The confidence from which a request is routed.
    """
    routed = (confidence >= cutoff).sum() + (unlabelled >= cutoff).sum()
    routed_rightly = right[confidence >= cutoff].sum() + unlabelled[unlabelled >= cutoff].sum()
    # A request whose best scene is wrong has another scene about as often as such a labelled row has.
    has_other_scene = in_scope[~right].sum() / max((~right).sum(), 1)
    all_in_scope = in_scope.sum() + (unlabelled + (1 - unlabelled) * has_other_scene).sum()
    return Forecast(
        len(confidence) + len(unlabelled),
        float(routed_rightly / all_in_scope) if all_in_scope else None,
        float(1 - routed_rightly / routed) if routed else None,
    )
